"""The hashtags of a post's nearest neighbours, in the order of their votes."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import (
    PREDICTIONS,
    History,
    Queries,
    as_predictions,
    days_of,
    places_in_runs,
)
from tagdrift.methods.options import KnnOptions
from tagdrift.search.growing import extended
from tagdrift.search.neighbours import MISSING, Neighbours

_NEIGHBOURS_AT_ONCE = 500_000
_FARTHEST = 1e30  # stands in for the infinite distance of a query that sees no post
_TEMPERATURE = 0.05  # a cosine this much lower makes a vote e times weaker


class Knn:
    """`frequency` scores a hashtag by the share of neighbours that have it, and `weighted` by that
    share with nearer ones counting for more. The two distance rankers score it by the cosine of
    the nearest that has it. Equal scores go to the nearer post, and within one post by name.
    """

    def __init__(self, history: History, options: KnnOptions) -> None:
        self._search, self._options = history.search, options
        self._days: NDArray[np.float64] = np.empty(0)
        self._names: list[str] = []
        self._numbers: dict[str, int] = {}
        # Post p has the hashtags _uses[_starts[p] : _starts[p + 1]], as places in _names.
        self._uses, self._starts = np.empty(0, np.int32), extended(np.empty(0, np.int64), [0])
        self._alphabetical = np.empty(0, np.int32)  # orders the uses of one post by name
        self.catch_up(history)

    def catch_up(self, history: History) -> None:
        posts = history.posts.slice(len(self._days))
        used, counts = posts["hashtags"].explode(), posts["hashtags"].list.len().to_numpy()
        names = used.unique().sort()
        self._names += (name for name in names if name not in self._numbers)
        known = len(self._numbers)
        self._numbers.update((name, known + at) for at, name in enumerate(self._names[known:]))
        by_name = used.cast(pl.Enum(names)).to_physical().to_numpy()
        self._uses = extended(self._uses, np.array([self._numbers[n] for n in names])[by_name])
        self._alphabetical = extended(self._alphabetical, by_name)
        self._starts = extended(self._starts, self._starts[-1] + counts.cumsum(dtype=np.int64))
        self._days = extended(self._days, days_of(posts))

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        k = self._options.neighbours
        step = _NEIGHBOURS_AT_ONCE // k
        cutoffs = np.searchsorted(self._days, days_of(queries.posts, "cutoff"))
        batches = [PREDICTIONS.to_frame()]
        for first in range(0, len(queries), step):
            some = slice(first, first + step)
            found = self._search.nearest_before(queries.vectors[some], k, cutoffs[some])
            batches.append(self._rank(found, top, first))
        return pl.concat(batches)

    def evidence(self, queries: Queries, predicted: pl.DataFrame) -> list[dict[str, float]]:
        return predicted.select(votes="score").to_dicts()

    def _rank(self, found: Neighbours, top: int, first_query: int) -> pl.DataFrame:
        query, place, use = self._votes(found)
        weights = (found.posts != MISSING).astype(np.float64)
        if self._options.ranker == "weighted":
            least = np.minimum(found.distances[:, :1], _FARTHEST)
            weights = np.exp((least - found.distances) / 2 / _TEMPERATURE)
        voters = weights.sum(axis=1, dtype=np.float64)
        if self._options.counting == "pairs":
            near = places_in_runs(query) < self._options.neighbours
            query, place, use = query[near], place[near], use[near]
            voters = np.bincount(query, weights[query, place])
        # Votes come nearest first, so a hashtag's first vote is from its nearest post.
        _, nearest, pair = np.unique(
            query * len(self._names) + self._uses[use], return_index=True, return_inverse=True
        )
        votes = np.bincount(pair, weights[query, place])
        query, place, use = query[nearest], place[nearest], use[nearest]
        if self._options.ranker in ("frequency", "weighted"):
            score = votes / voters[query]
        else:
            score = 1 - found.distances[query, place] / 2
        order = np.lexsort((self._alphabetical[use], place, -score, query))
        best = order[places_in_runs(query) < top]
        names = [self._names[hashtag] for hashtag in self._uses[use[best]].tolist()]
        return as_predictions(query[best] + first_query, names, score[best])

    def _votes(self, found: Neighbours) -> tuple[NDArray[np.intp], ...]:
        """For each hashtag of each neighbour: the query, the neighbour's place, the use."""
        query, place = np.nonzero(found.posts != MISSING)
        posts = found.posts[query, place]
        counts = self._starts[posts + 1] - self._starts[posts]
        within_post = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        uses = np.repeat(self._starts[posts], counts) + within_post
        return np.repeat(query, counts), np.repeat(place, counts), uses
