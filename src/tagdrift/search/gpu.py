"""What FAISS does on a GPU: clustering, and comparing queries with every post."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from tagdrift.neural.devices import Device, cuda_works
from tagdrift.search.shards import Index

_MOST_NEIGHBOURS = 2048  # FAISS's limit
_FEWEST_QUERIES = 256  # fewer do not repay sending the posts over
_LOCK = threading.Lock()  # the resources are not thread-safe


def gpu_count() -> int:
    """FAISS aborts the process if it is asked while the driver is at fault."""
    return int(faiss.get_num_gpus()) if cuda_works() else 0


def is_usable(device: Device) -> bool:
    return device != "cpu" and gpu_count() > 0


def is_worth_it(device: Device, queries: int, k: int) -> bool:
    return queries >= _FEWEST_QUERIES and k <= _MOST_NEIGHBOURS and is_usable(device)


def knn(
    queries: NDArray[np.float32], posts: NDArray[np.float32], k: int
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Squared distances and places of the k nearest. Nothing stays on the GPU."""
    with _LOCK:
        distances, places = faiss.knn_gpu(_resources(), queries, posts, k, device=0)
    return distances, places


@contextmanager
def clustering(index: Index, device: Device) -> Iterator[None]:
    """Has the GPU find the lists of an index that is trained meanwhile, and stays a CPU's."""
    if not is_usable(device):
        yield
        return
    with _LOCK:
        assigner = faiss.GpuIndexFlatL2(_resources(), index.d)
        index.clustering_index = assigner
        try:
            yield
        finally:
            index.clustering_index = None


@cache
def _resources() -> Any:
    return faiss.StandardGpuResources()
