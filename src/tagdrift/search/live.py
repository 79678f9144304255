"""Built shards and the posts that came since, searched as one."""

import faiss
import numpy as np
from numpy.typing import NDArray

from tagdrift.search.growing import extended
from tagdrift.search.neighbours import Neighbours, Search
from tagdrift.search.vectors import MISSING, Floats, Positions, widened


class LiveSearch(Search):
    """Posts are numbered in time order, so a late one may lie among the built ones.

    The live ones are few, and are compared one by one.
    """

    def __init__(
        self, built: Search | None, vectors: NDArray[np.float16], is_live: NDArray[np.bool_]
    ) -> None:
        """`is_live` says of each post whether it is the next of `vectors`, or of `built`."""
        self._built, self._searched = built, len(is_live)
        self._live = faiss.IndexScalarQuantizer(vectors.shape[1], faiss.ScalarQuantizer.QT_fp16)
        self._live.add_sa_codes(_codes(vectors))
        self._live_before = extended(np.empty(0, np.int64), np.append(0, is_live.cumsum()))
        self._live_posts = extended(np.empty(0, np.int64), np.flatnonzero(is_live))
        self._built_posts = np.flatnonzero(~is_live)

    def append(self, vectors: NDArray[np.float16]) -> None:
        """Of posts that follow all others. No one may search meanwhile."""
        steps = np.arange(len(vectors))
        self._live.add_sa_codes(_codes(vectors))
        self._live_before = extended(self._live_before, len(self._live_posts) + 1 + steps)
        self._live_posts = extended(self._live_posts, self._searched + steps)
        self._searched += len(vectors)

    def vectors(self, posts: Positions) -> Floats:
        live = self._live_before[posts]
        is_live = self._live_before[posts + 1] > live
        found = np.empty((len(posts), self._live.d), np.float32)
        found[is_live] = self._live.reconstruct_batch(live[is_live])
        if self._built and not is_live.all():
            found[~is_live] = self._built.vectors((posts - live)[~is_live])
        return found

    def similarities(self, queries: NDArray[np.float16], posts: Positions) -> Floats:
        distinct, places = np.unique(posts.clip(0), return_inverse=True)
        products = widened(queries) @ self.vectors(distinct).T
        found = np.take_along_axis(products, places.reshape(posts.shape), 1)
        return np.where(posts == MISSING, -np.inf, found)

    def nearest(self, queries: NDArray[np.float16], k: int) -> Neighbours:
        live = int(self._live_before[self._searched])
        if self._built and not live:
            return self._built.before(self._searched).nearest(queries, k)
        k = min(k, self._searched)
        posts, distances = self._nearest_live(queries, k, live)
        if self._built and live < self._searched:
            built = self._built.before(self._searched - live).nearest(queries, k)
            posts = np.hstack([posts, _renumbered(built.posts, self._built_posts)])
            distances = np.hstack([distances, built.distances])
        best = np.lexsort((posts, distances))[:, :k]
        return Neighbours(
            np.take_along_axis(posts, best, 1), np.take_along_axis(distances, best, 1)
        )

    def _nearest_live(
        self, queries: NDArray[np.float16], k: int, live: int
    ) -> tuple[NDArray[np.int64], Floats]:
        if not (k and len(queries)):
            return np.empty((len(queries), k), np.int64), np.empty((len(queries), k), np.float32)
        seen = faiss.SearchParameters(sel=faiss.IDSelectorRange(0, live))
        distances, found = self._live.search(widened(queries), k, params=seen)
        return _renumbered(found, self._live_posts), np.where(found == MISSING, np.inf, distances)


def _codes(vectors: NDArray[np.float16]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(vectors).view(np.uint8)


def _renumbered(found: NDArray[np.int64], posts: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.where(found == MISSING, MISSING, posts[found])
