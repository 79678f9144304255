"""Building, saving and loading FAISS indexes: exact when small, quantised IVF when large."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import faiss
import numpy as np
from numpy.typing import NDArray

from tagdrift.neural.devices import Device
from tagdrift.search.options import SearchOptions

Index = Any  # FAISS has no annotations

FAISS_VERSION: str = faiss.__version__

_POSTS_PER_LIST = 39  # FAISS trains badly on fewer
_TRAINING_POSTS_PER_LIST = 64
_ADD_AT_ONCE = 65_536


def is_exact(index: Index) -> bool:
    return isinstance(index, faiss.IndexFlat)


def short_list(k: int) -> int:
    """How many posts are measured exactly, to find the k nearest in quantised shards."""
    return 2 * k + 40


def build_shards(
    vectors: NDArray[np.float16], options: SearchOptions, device: Device
) -> Iterator[Index]:
    """Indexes over consecutive runs of `vectors`. Within each, an entry's id is its position."""
    for part in np.array_split(vectors, math.ceil(len(vectors) / options.shard_posts)):
        dimension = part.shape[1]
        is_small = len(part) <= max(options.exact_up_to, 2 * _POSTS_PER_LIST)
        index = faiss.IndexFlatL2(dimension) if is_small else _trained_ivf(part)
        for start in range(0, len(part), _ADD_AT_ONCE):
            index.add(part[start : start + _ADD_AT_ONCE].astype(np.float32))
        yield index


def write_shard(index: Index, file: BinaryIO) -> None:
    # Through Python's file, so that a full disk is an OSError like any other.
    file.write(faiss.serialize_index(index).data)


def read_shard(path: Path, options: SearchOptions) -> Index:
    """Maps the file, which may then be swept from under it."""
    try:
        return tuned(faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC), options)
    except RuntimeError:
        path.open("rb").close()  # FAISS has one error for all, and a file that has gone is no harm
        raise


def tuned(index: Index, options: SearchOptions) -> Index:
    if isinstance(index, faiss.IndexIVF):
        index.nprobe = math.ceil(index.nlist * options.probe_share)
    return index


def search_first(
    index: Index, entries: int, queries: NDArray[np.float32], k: int
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Squared distances and ids of the k nearest among the shard's first `entries`."""
    only = None
    if entries < index.ntotal:
        first = faiss.IDSelectorRange(0, entries)
        is_ivf = isinstance(index, faiss.IndexIVF)
        probed = {"nprobe": index.nprobe} if is_ivf else {}
        only = (faiss.SearchParametersIVF if is_ivf else faiss.SearchParameters)(
            sel=first, **probed
        )
    distances, ids = index.search(queries, min(k, entries), params=only)
    return distances, ids


def _trained_ivf(vectors: NDArray[np.float16]) -> Index:
    lists = min(math.isqrt(len(vectors)), len(vectors) // _POSTS_PER_LIST)
    index = faiss.index_factory(vectors.shape[1], f"IVF{lists},SQ8")
    stride = max(1, len(vectors) // (lists * _TRAINING_POSTS_PER_LIST))
    index.train(vectors[::stride].astype(np.float32))
    return index
