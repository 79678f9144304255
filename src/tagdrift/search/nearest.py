"""The k nearest posts of each query, gathered from one shard after another."""

from dataclasses import dataclass

import faiss
import numpy as np
from numpy.typing import NDArray

from tagdrift.search.shards import Index
from tagdrift.search.vectors import MISSING

_POSTS_AT_ONCE = 1024
_FEW_QUERIES = 4  # below this, a matrix product costs more to set up than it saves


@dataclass(frozen=True)
class Neighbours:
    """For each query, posts by position and their squared distances, nearest first."""

    posts: NDArray[np.int64]
    distances: NDArray[np.float32]


class Nearest:
    """One heap for each query serves all shards, so a post that is too far costs one comparison.

    Of two posts at one distance, the earlier leads.
    """

    def __init__(self, queries: NDArray[np.float32], k: int) -> None:
        self._queries = queries
        self._heap = faiss.ResultHeap(len(queries), k)
        self._distances = np.empty(len(queries) * _POSTS_AT_ONCE, np.float32)

    def offer(self, posts: NDArray[np.int64], distances: NDArray[np.float32]) -> None:
        """A row of posts for each query. Of equals, the one offered first is kept."""
        self._heap.add_result(distances, posts)

    def scan(self, exact: Index, entries: int, first_post: int) -> None:
        """Offers the first `entries` of an exact shard, where they lie, to every query."""
        count, dimension = self._queries.shape
        if dimension != exact.d:
            raise IndexError("The queries do not fit this shard.")
        stored = faiss.rev_swig_ptr(exact.get_xb(), entries * dimension).reshape(entries, -1)
        queries, out = faiss.swig_ptr(self._queries), faiss.swig_ptr(self._distances)
        for start in range(0, entries, _POSTS_AT_ONCE):
            size, block = min(_POSTS_AT_ONCE, entries - start), faiss.swig_ptr(stored[start:])
            if count >= _FEW_QUERIES:
                faiss.pairwise_L2sqr(dimension, count, queries, size, block, out)
            else:
                for place, query in enumerate(self._queries):
                    row = faiss.swig_ptr(self._distances[place * size :])
                    faiss.fvec_L2sqr_ny(row, faiss.swig_ptr(query), block, dimension, size)
            self._heap.heaps.addn(size, out, first_post + start)

    def found(self) -> Neighbours:
        self._heap.finalize()
        posts, distances = self._heap.I, self._heap.D.clip(min=0)  # rounding can go below
        return Neighbours(posts, np.where(posts == MISSING, np.inf, distances))
