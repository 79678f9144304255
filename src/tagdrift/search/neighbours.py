"""Several weeks' shards searched as one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass

import faiss
import numpy as np
from numpy.typing import NDArray

from tagdrift.neural.devices import Device
from tagdrift.search import gpu
from tagdrift.search.shards import Index, is_exact, short_list
from tagdrift.search.vectors import MISSING, Floats, Positions, Vectors

__all__ = ["MISSING", "NarrowedSearch", "Neighbours", "Search", "SharedSearch"]

_QUERIES_AT_ONCE = 1024
_CUTOFFS_AT_ONCE = 256

_POSTS_AT_ONCE = 16_384

_SCANNED_AT_ONCE = 1024

_FEW_QUERIES = 4  # below this, a matrix product costs more to set up than it saves

_Knn = Callable[[Floats, Floats, int], tuple[Floats, NDArray[np.int64]]]


@dataclass(frozen=True)
class Neighbours:
    """For each query, posts by position and their squared distances, nearest first."""

    posts: NDArray[np.int64]
    distances: Floats


class Search:
    """Posts are numbered straight through the vectors. The shards hold the last of them.

    Any that come before the shards' have vectors, and are never found.
    """

    def __init__(
        self, shards: Sequence[Index], vectors: Sequence[NDArray[np.float16]], device: Device
    ) -> None:
        self._shards = shards
        self._vectors = Vectors(vectors)
        self._device = device
        self._searched = len(self._vectors)
        self._first = len(self._vectors) - sum(shard.ntotal for shard in shards)

    def before(self, post: int) -> "Search":
        """The same search as it was when `post` was still to come."""
        earlier = copy(self)
        earlier._searched = min(int(post), self._searched)
        return earlier

    def vectors(self, posts: Positions) -> Floats:
        """The vectors of `posts`, which are in rising order."""
        return self._vectors.of(posts)

    def similarities(self, queries: NDArray[np.float16], posts: Positions) -> Floats:
        """Each query's inner product with each post of its row: minus infinity for `MISSING`."""
        return self._vectors.products(_wide(queries), posts)

    def nearest(self, queries: NDArray[np.float16], k: int) -> Neighbours:
        """The k nearest posts, or as many as there are. Their distances are exact."""
        k = min(k, self._searched)
        if not (k and len(queries)):
            shape = len(queries), k
            return Neighbours(np.empty(shape, np.int64), np.empty(shape, np.float32))
        if gpu.is_worth_it(self._device, len(queries), k):
            with suppress(gpu.GpuFull):  # it compares with all sooner than a CPU probes
                return self._among_all(queries, k, gpu.knn)
        batches = np.array_split(queries, -(-len(queries) // _QUERIES_AT_ONCE))
        found = [self._in_shards(_wide(batch), k) for batch in batches]
        posts = np.vstack([part.posts for part in found])
        return Neighbours(posts, np.vstack([part.distances for part in found]))

    def nearest_before(
        self, queries: NDArray[np.float16], k: int, cutoffs: Positions
    ) -> Neighbours:
        """Each query's k nearest among the posts before its own position in `cutoffs`."""
        if (cutoffs >= self._searched).all():
            return self.nearest(queries, k)
        posts = np.full((len(queries), k), MISSING)
        distances = np.full((len(queries), k), np.inf, np.float32)
        order = np.argsort(cutoffs, kind="stable")
        for rows in np.array_split(order, -(-len(order) // _CUTOFFS_AT_ONCE)):
            found = self._nearest_before(queries[rows], k, cutoffs[rows])
            posts[rows], distances[rows] = found.posts, found.distances
        return Neighbours(posts, distances)

    def _nearest_before(
        self, queries: NDArray[np.float16], k: int, rising: Positions
    ) -> Neighbours:
        """The shards are searched up to the first cutoff, and the posts from there one by one."""
        wide, shared = _wide(queries), self.before(rising[0]).nearest(queries, k)
        nearest = Nearest(wide, k)
        if shared.posts.size:
            nearest.offer(shared.posts, shared.distances)
        for first in range(rising[0], rising[-1], _POSTS_AT_ONCE):
            posts = np.arange(first, min(first + _POSTS_AT_ONCE, rising[-1]))
            distances = faiss.pairwise_distances(wide, self.vectors(posts))
            distances[posts >= rising[:, None]] = np.inf
            nearest.offer(np.tile(posts, (len(wide), 1)), distances)
        return nearest.found()

    def brute_force(self, queries: NDArray[np.float16], k: int) -> Neighbours:
        """The truly nearest, from the stored vectors alone."""
        if gpu.is_worth_it(self._device, len(queries), k):
            with suppress(gpu.GpuFull):
                return self._among_all(queries, k, gpu.knn)
        return self._among_all(queries, k, faiss.knn)

    def _among_all(self, queries: NDArray[np.float16], k: int, knn: _Knn) -> Neighbours:
        wide = _wide(queries)
        nearest = Nearest(wide, k)
        for first in range(self._first, self._searched, _POSTS_AT_ONCE):
            posts = np.arange(first, min(first + _POSTS_AT_ONCE, self._searched))
            distances, places = knn(wide, self._vectors.of(posts), min(k, len(posts)))
            nearest.offer(places + first, distances)
        return nearest.found()

    def _in_shards(self, queries: Floats, k: int) -> Neighbours:
        nearest, first = Nearest(queries, k), self._first
        for shard in self._shards:
            if first >= self._searched:
                break
            entries = min(shard.ntotal, self._searched - first)
            if is_exact(shard):
                nearest.scan(shard, entries, first)
            else:
                ids = short_list(shard, entries, queries, k)
                posts = np.where(ids < 0, MISSING, ids + first)
                nearest.offer(posts, self._vectors.distances(queries, posts))
            first += shard.ntotal
        return nearest.found()


class SharedSearch(Search):
    """Asked again for the same queries and no more neighbours, it cuts its last answer short."""

    _last: tuple[tuple[bytes, int], int, Neighbours] | None = None

    def nearest(self, queries: NDArray[np.float16], k: int) -> Neighbours:
        asked = queries.tobytes(), self._searched
        last = self._last  # read once, as another thread may change it
        if not (last and last[0] == asked and last[1] >= k):
            self._last = last = asked, k, super().nearest(queries, k)
        found = last[2]
        return Neighbours(found.posts[:, :k], found.distances[:, :k])


class NarrowedSearch(Search):
    """Skips some posts, with no shard rewritten, and numbers the rest as if they were all.

    It searches deeper and drops them afterwards, since FAISS ignores a selector on a GPU.
    """

    def __init__(self, whole: Search, is_kept: NDArray[np.bool_]) -> None:
        self._whole, self._skipped = whole, int((~is_kept).sum())
        self._searched = len(is_kept) - self._skipped
        # Each ends with MISSING, which is then its own place.
        self._narrow = np.append(np.where(is_kept, is_kept.cumsum() - 1, MISSING), MISSING)
        self._wide = np.append(np.flatnonzero(is_kept), MISSING)

    def before(self, post: int) -> "NarrowedSearch":
        if post >= self._searched:
            return self
        earlier, first_unseen = copy(self), int(self._wide[post])
        earlier._whole = self._whole.before(first_unseen)
        earlier._searched, earlier._skipped = int(post), first_unseen - int(post)
        return earlier

    def vectors(self, posts: Positions) -> Floats:
        return self._whole.vectors(self._wide[posts])

    def similarities(self, queries: NDArray[np.float16], posts: Positions) -> Floats:
        return self._whole.similarities(queries, self._wide[posts])

    def nearest(self, queries: NDArray[np.float16], k: int) -> Neighbours:
        k = min(k, self._searched)
        extra = min(k, self._skipped)
        while True:
            found = self._narrowed(self._whole.nearest(queries, k + extra), k)
            if extra == self._skipped or (found.posts != MISSING).all():
                return found
            extra = min(4 * extra, self._skipped)

    def _narrowed(self, found: Neighbours, k: int) -> Neighbours:
        posts = self._narrow[found.posts]
        order = np.argsort(posts == MISSING, kind="stable")[:, :k]
        posts = np.take_along_axis(posts, order, 1)
        distances = np.take_along_axis(found.distances, order, 1)
        return Neighbours(posts, np.where(posts == MISSING, np.inf, distances))


def _wide(queries: NDArray[np.float16]) -> Floats:
    return np.ascontiguousarray(queries, dtype=np.float32)


class Nearest:
    """One heap for each query serves all shards, so a post that is too far costs one comparison.

    Of two posts at one distance, the earlier leads.
    """

    def __init__(self, queries: Floats, k: int) -> None:
        self._queries = queries
        self._heap = faiss.ResultHeap(len(queries), k)
        self._distances = np.empty(len(queries) * _SCANNED_AT_ONCE, np.float32)

    def offer(self, posts: NDArray[np.int64], distances: Floats) -> None:
        """A row of posts for each query. Of equals, the one offered first is kept."""
        self._heap.add_result(distances, posts)

    def scan(self, exact: Index, entries: int, first_post: int) -> None:
        """Offers the first `entries` of an exact shard, where they lie, to every query."""
        count, dimension = self._queries.shape
        if dimension != exact.d:
            raise IndexError("The queries do not fit this shard.")
        stored = faiss.rev_swig_ptr(exact.get_xb(), entries * dimension).reshape(entries, -1)
        queries, out = faiss.swig_ptr(self._queries), faiss.swig_ptr(self._distances)
        for start in range(0, entries, _SCANNED_AT_ONCE):
            size, block = min(_SCANNED_AT_ONCE, entries - start), faiss.swig_ptr(stored[start:])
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
