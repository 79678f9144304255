"""A search that skips some of its posts, with no shard rewritten."""

from copy import copy

import numpy as np
from numpy.typing import NDArray

from tagdrift.search.neighbours import MISSING, Neighbours, Search


class NarrowedSearch(Search):
    """Numbers the posts as if the skipped ones had never been there.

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

    def vectors(self, posts: NDArray[np.intp]) -> NDArray[np.float32]:
        return self._whole.vectors(self._wide[posts])

    def similarities(
        self, queries: NDArray[np.float16], posts: NDArray[np.intp]
    ) -> NDArray[np.float32]:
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
        posts, distances = (
            np.take_along_axis(array, order, 1) for array in (posts, found.distances)
        )
        return Neighbours(posts, np.where(posts == MISSING, np.inf, distances))
