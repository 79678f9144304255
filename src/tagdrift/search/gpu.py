"""What FAISS does on a GPU: clustering, and comparing queries with every post.

FAISS aborts the process on most faults of a GPU, so they are ruled out before it is called.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from tagdrift.neural.devices import Device, has_turn_on_gpu, release_gpu_cache, resolve_device
from tagdrift.neural.gpu_fit import cuda_works
from tagdrift.search.shards import Index

log = logging.getLogger(__name__)

_MOST_NEIGHBOURS = 2048  # FAISS's limit
_FEWEST_QUERIES = 256  # fewer do not repay sending the posts over
_LOWEST_CAPABILITY = 7, 0  # that its wheel has kernels for
_SCRATCH_BYTES = 256 << 20  # kept for the life of the process; by default up to 1.5 GiB
_QUERY_BYTES = 64 << 20  # of queries and their answers on the GPU at once
_BYTES_TO_START = 1 << 30  # its streams and cuBLAS must fit beside the scratch space
_LOCK = threading.Lock()  # the resources are not thread-safe


class GpuFull(Exception):
    """The work is left to the CPU."""


def is_usable(device: Device) -> bool:
    """Only a GPU that torch uses. With `auto`, only in a task's turn, so never in a server."""
    if not (device == "cuda" or (device == "auto" and has_turn_on_gpu())):
        return False
    if not (cuda_works() and faiss.get_num_gpus() and resolve_device(device) == "cuda"):
        return False
    import torch

    return torch.cuda.get_device_capability() >= _LOWEST_CAPABILITY


def is_worth_it(device: Device, queries: int, k: int) -> bool:
    return queries >= _FEWEST_QUERIES and k <= _MOST_NEIGHBOURS and is_usable(device)


def knn(
    queries: NDArray[np.float32], posts: NDArray[np.float32], k: int
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Squared distances and places of the k nearest. Nothing stays on the GPU."""
    with _on_gpu() as resources:
        distances, places = faiss.knn_gpu(
            resources, queries, posts, k, device=0, queriesMemoryLimit=_QUERY_BYTES
        )
    return distances, places


def train(index: Index, sample: NDArray[np.float32]) -> None:
    """The GPU finds the lists of an index that stays a CPU's."""
    with _on_gpu() as resources:
        assigner = faiss.GpuIndexFlatL2(resources, index.d)  # named, as the index does not own it
        index.clustering_index = assigner
        try:
            index.train(sample)
        finally:
            index.clustering_index = None


@contextmanager
def _on_gpu() -> Iterator[Any]:
    with _LOCK:
        release_gpu_cache()
        try:
            yield _resources()
        except RuntimeError as error:  # FAISS has one error for all
            if "out of memory" not in str(error):
                raise
            _resources.cache_clear()  # they may be half made, and would crash their next user
            _warn_once()
            raise GpuFull from None


@cache
def _resources() -> Any:
    import torch

    free, _ = torch.cuda.mem_get_info()
    if free < _BYTES_TO_START:
        raise torch.OutOfMemoryError("out of memory")
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(_SCRATCH_BYTES)
    return resources


@cache
def _warn_once() -> None:
    log.warning("The GPU has too little free memory for FAISS, which uses the CPU meanwhile.")
