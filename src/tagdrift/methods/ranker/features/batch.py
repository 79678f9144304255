"""Posts that await hashtags, beside the past: what several pieces of evidence need of them."""

from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import Queries, days_of
from tagdrift.methods.ranker.features.state import Past
from tagdrift.methods.ranker.features.tables import (
    Floats,
    Sparse,
    by_rows,
    cells,
    inverse,
    leaders,
    with_values,
)
from tagdrift.posts.words import words_of, written_words
from tagdrift.search.neighbours import MISSING

_BY_WORDING = 60
_WORDING_WEIGHT, _AGE_WEIGHT = 0.7, 0.06


class Pool:
    """Earlier posts to compare with, a row for each post. Padding is infinitely unlike it."""

    def __init__(
        self, past: Past, posts: NDArray[np.int64], meaning: Floats, wording: Floats
    ) -> None:
        self.past, self.posts = past, posts
        self.meaning = meaning  # cosines of the encoder's vectors
        self.wording = wording  # cosines of TF-IDF vectors
        # Alike in both ways, and not long ago.
        self.blend = meaning + _WORDING_WEIGHT * wording - _staleness(past.ages[posts])

    def votes(self, likeness: Floats, temperature: float) -> tuple[Sparse, Floats]:
        """Each hashtag's share of the votes, and the likeness of the closest voter."""
        best = likeness.max(axis=1, initial=-1)
        weights = np.exp((likeness - best[:, None]) / temperature)
        weights *= inverse(weights.sum(axis=1))[:, None]
        votes = weights > 1e-9
        voters = by_rows(votes.sum(axis=1), self.posts[votes], weights[votes], self.past.size)
        return voters @ self.past.uses, best


class Batch:
    def __init__(self, past: Past, queries: Queries, neighbours: int) -> None:
        self.past, self.posts, self.size = past, queries.posts, len(queries)
        self.vectors, self.days = queries.vectors, days_of(queries.posts)
        self.authors = past.recognise(self.posts)
        text = pl.col("text")
        words = self.posts.select(plain=words_of(text), written=written_words(text))
        self.words = self._with_rarities(words["written"])
        self.terms = past.terms.vectors(words["plain"])
        self.shared_wording = self.terms @ past.terms.postings  # cosines with the worded posts
        self.nearest = self.pool(self._nearest(neighbours))
        self.invented: dict[tuple[int, int], str] = {}  # by post and column

    def pool(self, posts: NDArray[np.int64]) -> Pool:
        worded = posts - self.past.first_worded
        rows = np.arange(self.size).repeat(posts.shape[1])
        wording = cells(self.shared_wording, rows, worded.clip(0).ravel()).reshape(posts.shape)
        wording[worded < 0] = 0
        meaning = self.past.search.similarities(self.vectors, posts)
        wording[posts == MISSING] = -np.inf
        return Pool(self.past, posts, meaning, wording)

    def _with_rarities(self, words: pl.Series) -> list[tuple[list[str], list[float]]]:
        rarities = iter(self.past.terms.rarity(words.explode().drop_nulls()).tolist())
        return [(each, list(islice(rarities, len(each)))) for each in words.to_list()]

    def _nearest(self, neighbours: int) -> NDArray[np.int64]:
        """The nearest by meaning, and the nearest by wording and age."""
        past, shared = self.past, self.shared_wording
        by_meaning = past.search.nearest(self.vectors, neighbours).posts
        freshness = np.exp(-2 * _staleness(past.ages[past.first_worded :][shared.indices]))
        row, post = leaders(with_values(shared, shared.data * freshness), _BY_WORDING)
        by_wording = np.full((self.size, _BY_WORDING), MISSING)
        by_wording[row, np.arange(len(row)) - np.searchsorted(row, row)] = post + past.first_worded
        posts = np.sort(np.hstack([by_meaning, by_wording]), axis=1)
        posts[:, 1:][posts[:, 1:] == posts[:, :-1]] = MISSING
        return posts


def _staleness(ages: Floats) -> Floats:
    return _AGE_WEIGHT * np.log1p(ages / 3)
