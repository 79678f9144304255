"""A batch of queries, with what several feature groups need of it."""

from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import Queries, days_of, places_in_runs
from tagdrift.methods.ranker.features.state import FeatureState
from tagdrift.methods.sparse import Floats, Sparse, by_rows, cells, inverse, top_cells, with_values
from tagdrift.posts.words import words_of, written_words
from tagdrift.search.neighbours import MISSING

_BY_WORDING = 60
_WORDING_WEIGHT, _AGE_WEIGHT = 0.7, 0.06


class NeighbourPool:
    """Earlier posts to compare with, a row for each post. Padding has similarity -inf."""

    def __init__(
        self, state: FeatureState, posts: NDArray[np.int64], meaning: Floats, wording: Floats
    ) -> None:
        self.state, self.posts = state, posts
        self.meaning = meaning  # cosines of the encoder's vectors
        self.wording = wording  # cosines of TF-IDF vectors
        # Similar in both ways, and recent.
        self.blend = meaning + _WORDING_WEIGHT * wording - _age_penalty(state.ages[posts])

    def votes(self, similarity: Floats, temperature: float) -> tuple[Sparse, Floats]:
        """Each hashtag's share of the votes, and the similarity of the closest voter."""
        best = similarity.max(axis=1, initial=-1)
        weights = np.exp((similarity - best[:, None]) / temperature)
        weights *= inverse(weights.sum(axis=1))[:, None]
        votes = weights > 1e-9
        voters = by_rows(votes.sum(axis=1), self.posts[votes], weights[votes], self.state.size)
        return voters @ self.state.uses, best


class QueryBatch:
    def __init__(self, state: FeatureState, queries: Queries, neighbours: int) -> None:
        self.state, self.posts, self.size = state, queries.posts, len(queries)
        self.vectors, self.days = queries.vectors, days_of(queries.posts)
        self.authors = state.author_numbers(self.posts)
        text = pl.col("text")
        words = self.posts.select(plain=words_of(text), written=written_words(text))
        self.words = self._with_rarities(words["written"])
        self.terms = state.terms.vectors(words["plain"])
        self.text_cosines = self.terms @ state.terms.postings  # cosines with the indexed posts
        self.nearest = self.pool(self._nearest(neighbours))
        self.new_hashtags: dict[tuple[int, int], str] = {}  # by post and column

    def pool(self, posts: NDArray[np.int64]) -> NeighbourPool:
        indexed = posts - self.state.first_indexed
        rows = np.arange(self.size).repeat(posts.shape[1])
        wording = cells(self.text_cosines, rows, indexed.clip(0).ravel()).reshape(posts.shape)
        wording[indexed < 0] = 0
        meaning = self.state.search.similarities(self.vectors, posts)
        wording[posts == MISSING] = -np.inf
        return NeighbourPool(self.state, posts, meaning, wording)

    def _with_rarities(self, words: pl.Series) -> list[tuple[list[str], list[float]]]:
        rarities = iter(self.state.terms.rarity(words.explode().drop_nulls()).tolist())
        return [(of_post, list(islice(rarities, len(of_post)))) for of_post in words.to_list()]

    def _nearest(self, neighbours: int) -> NDArray[np.int64]:
        """The nearest by meaning, and the nearest by wording and age."""
        state, shared = self.state, self.text_cosines
        by_meaning = state.search.nearest(self.vectors, neighbours).posts
        freshness = np.exp(-2 * _age_penalty(state.ages[state.first_indexed :][shared.indices]))
        row, post = top_cells(with_values(shared, shared.data * freshness), _BY_WORDING)
        by_wording = np.full((self.size, _BY_WORDING), MISSING)
        by_wording[row, places_in_runs(row)] = post + state.first_indexed
        posts = np.sort(np.hstack([by_meaning, by_wording]), axis=1)
        posts[:, 1:][posts[:, 1:] == posts[:, :-1]] = MISSING
        return posts


def _age_penalty(ages: Floats) -> Floats:
    return _AGE_WEIGHT * np.log1p(ages / 3)
