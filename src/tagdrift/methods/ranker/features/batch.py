"""A batch of queries, each as of its own cutoff, with what several feature groups need of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagdrift.methods.ranker.compiled import (
    Floats,
    Places,
    floats,
    places,
    run_numbers,
)
from tagdrift.methods.ranker.features.tables import matches
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.retrieval import Retrieved
from tagdrift.methods.ranker.state.vectors import Quantised, highest

# No shard has the cutoff's own week. So many of its newest posts are compared one by one.
_MOST_SCANNED, _FEWEST_SCANNED = 4_096, 384
_FRESHEST, _SEASONAL, _BY_WORDING, _OWN = 20, 16, 40, 64
_SEASON_DAYS, _SEASON_POSTS = 2, 1_024
_USUAL_RARITY = 0.7  # stands in for a stored post's own, which would change with the cutoff


@dataclass(frozen=True)
class Voters:
    """Earlier posts, a row for each query."""

    posts: Places
    meaning: Floats  # cosines of the encoder's vectors, and `FAR` for padding
    wording: Floats  # about the cosines of TF-IDF vectors


class QueryBatch(TextBatch):
    def __init__(
        self, texts: TextBatch, vectors: NDArray[np.float16], retrieved: Retrieved
    ) -> None:
        vars(self).update(vars(texts))  # a server has made that already
        self.retrieved, self.vectors = retrieved, Quantised.of(vectors)
        self.near, self.own = self._neighbours()

    def _neighbours(self) -> tuple[Voters, Voters]:
        """The nearest by meaning or wording, and the author's newest."""
        terms, by_meaning, own = self.terms, self._by_meaning(), self.own_posts.padded(_OWN)
        rows = run_numbers(terms.starts)
        lengths = np.sqrt(np.bincount(rows, terms.rarity**2, self.size))
        weights = floats(terms.rarity**2 / (_USUAL_RARITY * lengths[rows]))
        by_wording, wording, asked = matches(
            terms.posts, terms.starts, weights, self.state.per_term, _BY_WORDING,
            np.hstack([by_meaning, own]),
        )  # fmt: skip
        posts = np.hstack([by_meaning, by_wording])
        order = posts.argsort(axis=1)
        posts = np.take_along_axis(posts, order, 1)
        posts[:, 1:][posts[:, 1:] == posts[:, :-1]] = -1
        wording = np.take_along_axis(np.hstack([asked[:, :-_OWN], wording]), order, 1)
        return (
            Voters(posts, self.cosines(posts), wording),
            Voters(own, self.cosines(own), asked[:, -_OWN:]),
        )

    def cosines(self, posts: Places) -> Floats:
        return self.state.vectors.cosines(self.vectors, self.rows, posts)

    def _by_meaning(self) -> Places:
        """In the shards, among the newest posts, and around this day in earlier years."""
        vectors, ends, searched = self.state.vectors, self.cutoffs, self.retrieved.posts
        starts = ends - (ends - self.retrieved.settled).clip(_FEWEST_SCANNED, _MOST_SCANNED)
        newest = vectors.scan(self.vectors, starts.clip(0), ends)
        last = ends[:, None] - 1 - np.arange(min(_FEWEST_SCANNED, newest.shape[1]), dtype=np.int32)
        fresh = newest[:, :_FEWEST_SCANNED] - 0.1 * np.log1p(8 * self.ages(last.clip(0)))
        found = [searched, _back_from(ends, highest(fresh, _FRESHEST))]
        found.append(_back_from(ends, highest(newest, _FRESHEST)))
        for days in self.anniversaries():
            middle = self.posts_before(days)
            starts = np.maximum(self.posts_before(days - _SEASON_DAYS), middle - _SEASON_POSTS // 2)
            ends = np.minimum(self.posts_before(days + _SEASON_DAYS), middle + _SEASON_POSTS // 2)
            found.append(
                _back_from(ends, highest(vectors.scan(self.vectors, starts, ends), _SEASONAL))
            )
        return places(np.hstack(found))


def _back_from(ends: Places, columns: Places) -> Places:
    return np.where(columns < 0, columns, ends[:, None] - 1 - columns)
