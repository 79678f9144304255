"""A search that skips some of its posts, with no shard rewritten."""

import numpy as np
from numpy.typing import NDArray

from tagdrift.search.neighbours import MISSING, Neighbours, Search


class NarrowedSearch(Search):
    """Numbers the posts as if the skipped ones had never been there.

    It searches deeper and drops them afterwards, since FAISS ignores a selector on a GPU.
    """

    def __init__(self, whole: Search, is_kept: NDArray[np.bool_]) -> None:
        self._whole, self._skipped = whole, int((~is_kept).sum())
        # Each ends with MISSING, which is then its own place.
        self._narrow = np.append(np.where(is_kept, is_kept.cumsum() - 1, MISSING), MISSING)
        self._wide = np.append(np.flatnonzero(is_kept), MISSING)

    def vectors(self, posts: NDArray[np.intp]) -> NDArray[np.float32]:
        return self._whole.vectors(self._wide[posts])

    def nearest(self, queries: NDArray[np.float16], k: int) -> Neighbours:
        extra = min(k, self._skipped)
        while True:
            found = self._narrowed(self._whole.nearest(queries, k + extra)).nearest(k)
            if extra == self._skipped or (found.posts != MISSING).all():
                return found
            extra = min(4 * extra, self._skipped)

    def rescored(self, queries: NDArray[np.float16], found: Neighbours) -> Neighbours:
        wide = Neighbours(self._wide[found.posts], found.distances)
        return self._narrowed(self._whole.rescored(queries, wide))

    def _narrowed(self, found: Neighbours) -> Neighbours:
        posts = self._narrow[found.posts]
        return Neighbours(posts, np.where(posts == MISSING, np.inf, found.distances))
