"""The costly searches. They cover the weeks before a cutoff's own, so one serves all of them."""

import threading
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from tagdrift.methods.ranker.compiled import Places, places
from tagdrift.methods.ranker.state.centroids import Centroids
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.methods.ranker.state.vectors import Quantised
from tagdrift.search.neighbours import Search

_HASHTAGS = 12
_WEEKS_KEPT = 5


@dataclass(frozen=True)
class Retrieved:
    settled: int  # the posts before this position were searched
    posts: Places  # the nearest in the shards
    hashtags: Places  # those with the nearest centroids
    centroids: Centroids | None  # none in the first week


class Retriever:
    def __init__(
        self, state: FeatureState, search: Search, neighbours: int, remember: bool
    ) -> None:
        """With `remember`, no vector is searched for twice. That takes memory for each."""
        self._search, self._neighbours = search, neighbours
        self._centroids = lru_cache(_WEEKS_KEPT)(partial(Centroids.of, state))
        self._making_centroids = threading.Lock()
        self._known: dict[tuple[int, bytes], Places] | None = {} if remember else None

    def retrieve(self, vectors: NDArray[np.float16], settled: int) -> Retrieved:
        if not settled:
            nothing = np.full((len(vectors), self._neighbours), -1, np.int32)
            return Retrieved(settled, nothing, nothing[:, :0], None)
        with self._making_centroids:
            centroids = self._centroids(settled)
        known = {} if self._known is None else self._known
        keys = [(settled, vector.tobytes()) for vector in vectors]
        if rows := [row for row, key in enumerate(keys) if key not in known]:
            found = self._search_for(vectors[rows], settled, centroids)
            known.update(zip((keys[row] for row in rows), found, strict=True))
        found = np.array([known[key] for key in keys])
        return Retrieved(
            settled, places(found[:, _HASHTAGS:]), places(found[:, :_HASHTAGS]), centroids
        )

    def _search_for(
        self, vectors: NDArray[np.float16], settled: int, centroids: Centroids
    ) -> Places:
        posts = self._search.before(settled).nearest(vectors, self._neighbours).posts
        padding = np.full((len(vectors), self._neighbours - posts.shape[1]), -1)
        hashtags = centroids.nearest(centroids.whitened(Quantised.of(vectors)), _HASHTAGS)
        return places(np.hstack([hashtags, posts, padding]))
