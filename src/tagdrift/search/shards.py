"""Saving, loading and probing one FAISS index."""

import math
from pathlib import Path
from typing import Any, BinaryIO

import faiss
import numpy as np
from numpy.typing import NDArray

from tagdrift.search.options import SearchOptions

Index = Any  # FAISS has no annotations

FAISS_VERSION: str = faiss.__version__

_UNMEASURED_SHARE = 0.1  # for a saved IVF-SQ8 shard, which records no number of probes


def write_shard(index: Index, file: BinaryIO) -> None:
    # Through Python's file, so that a full disk is an OSError like any other.
    file.write(faiss.serialize_index(index).data)


def read_shard(path: Path, options: SearchOptions) -> Index:
    """Maps the file, which may then be swept from under it. FAISS copies only fast-scan codes."""
    try:
        return tuned(faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC), options)
    except RuntimeError:
        path.open("rb").close()  # FAISS has one error for all, and a file that has gone is no harm
        raise


def tuned(index: Index, options: SearchOptions) -> Index:
    """Probes the share of its lists that is set, or else as many as were measured to be enough."""
    share = options.probe_share
    if isinstance(index, faiss.IndexIVFScalarQuantizer):
        share = share or _UNMEASURED_SHARE
    if share and not is_exact(index):
        index.nprobe = math.ceil(index.nlist * share)
    return index


def is_exact(index: Index) -> bool:
    return isinstance(index, faiss.IndexFlat)


def short_list(
    quantised: Index, entries: int, queries: NDArray[np.float32], k: int
) -> NDArray[np.int64]:
    """Rising ids, of the shard's first `entries`, that likely hold each query's k nearest."""
    only = None
    if entries < quantised.ntotal:
        first = faiss.IDSelectorRange(0, entries)
        only = faiss.SearchParametersIVF(sel=first, nprobe=quantised.nprobe)
    _, ids = quantised.search(queries, min(2 * k + 80, entries), params=only)
    return np.sort(ids)
