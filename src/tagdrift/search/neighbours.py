"""Several weeks' shards searched as one."""

from collections.abc import Iterator, Sequence
from copy import copy

import faiss
import numpy as np
from numpy.typing import NDArray

from tagdrift.neural.devices import Device
from tagdrift.search import gpu
from tagdrift.search.nearest import Nearest, Neighbours
from tagdrift.search.shards import Index, is_exact, short_list
from tagdrift.search.vectors import MISSING, Vectors

__all__ = ["MISSING", "Neighbours", "Search"]

_QUERIES_AT_ONCE = 1024
_POSTS_AT_ONCE = 16_384


class Search:
    """Posts are numbered straight through the shards, and through the vectors likewise."""

    def __init__(
        self, shards: Sequence[Index], vectors: Sequence[NDArray[np.float16]], device: Device
    ) -> None:
        self._shards = shards
        self._vectors = Vectors(vectors)
        self._device = device
        self._searched = len(self._vectors)

    def before(self, post: int) -> "Search":
        """The same search as it was when `post` was still to come."""
        earlier = copy(self)
        earlier._searched = min(int(post), self._searched)
        return earlier

    def vectors(self, posts: NDArray[np.intp]) -> NDArray[np.float32]:
        """The vectors of `posts`, which are in rising order."""
        return self._vectors.of(posts)

    def similarities(
        self, queries: NDArray[np.float16], posts: NDArray[np.intp]
    ) -> NDArray[np.float32]:
        """Each query's inner product with each post of its row: minus infinity for `MISSING`."""
        return self._vectors.products(_wide(queries), posts)

    def nearest(self, queries: NDArray[np.float16], k: int) -> Neighbours:
        """The k nearest posts, or as many as there are. Their distances are exact."""
        k = min(k, self._searched)
        if not (k and len(queries)):
            shape = len(queries), k
            return Neighbours(np.empty(shape, np.int64), np.empty(shape, np.float32))
        if gpu.is_worth_it(self._device, len(queries), k):
            return self.brute_force(queries, k)  # which a GPU does sooner than a CPU probes
        batches = np.array_split(queries, -(-len(queries) // _QUERIES_AT_ONCE))
        found = [self._in_shards(_wide(batch), k) for batch in batches]
        return Neighbours(
            np.vstack([part.posts for part in found]), np.vstack([part.distances for part in found])
        )

    def brute_force(self, queries: NDArray[np.float16], k: int) -> Neighbours:
        """The truly nearest, from the stored vectors alone."""
        wide = _wide(queries)
        nearest = Nearest(wide, k)
        knn = gpu.knn if gpu.is_worth_it(self._device, len(queries), k) else faiss.knn
        for first in range(0, self._searched, _POSTS_AT_ONCE):
            posts = np.arange(first, min(first + _POSTS_AT_ONCE, self._searched))
            distances, places = knn(wide, self._vectors.of(posts), min(k, len(posts)))
            nearest.offer(places + first, distances)
        return nearest.found()

    def _in_shards(self, queries: NDArray[np.float32], k: int) -> Neighbours:
        nearest = Nearest(queries, k)
        for shard, entries, first in self._reach():
            if is_exact(shard):
                nearest.scan(shard, entries, first)
            else:
                ids = short_list(shard, entries, queries, k)
                posts = np.where(ids < 0, MISSING, ids + first)
                nearest.offer(posts, self._vectors.distances(queries, posts))
        return nearest.found()

    def _reach(self) -> Iterator[tuple[Index, int, int]]:
        """Each shard that is searched, how many of its entries are, and its first post."""
        first = 0
        for shard in self._shards:
            if first >= self._searched:
                return
            yield shard, min(shard.ntotal, self._searched - first), first
            first += shard.ntotal


def _wide(queries: NDArray[np.float16]) -> NDArray[np.float32]:
    return np.ascontiguousarray(queries, dtype=np.float32)
