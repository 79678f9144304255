"""A history as the arrays that features are computed from."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import History, days_of
from tagdrift.methods.ranker.features.terms import TermIndex
from tagdrift.methods.small_weeks import small_weeks
from tagdrift.methods.sparse import Floats, Sparse, by_rows, table
from tagdrift.posts.schema import who_wrote
from tagdrift.posts.words import words_of

NEW_HASHTAGS = 5  # columns after the known hashtags', for those that a post's own words suggest
UNKNOWN_AUTHOR = -1
# Wording is compared with this many of the newest posts, which keeps a large corpus fast.
INDEXED_POSTS = 100_000

_ID_AND_HANDLE = pl.col("author_id"), pl.col("author").str.to_lowercase().str.strip_prefix("@")


def runs(values: NDArray[np.int_]) -> list[range]:
    starts = [0, *(1 + np.flatnonzero(np.diff(values))).tolist()]
    return list(map(range, starts, [*starts[1:], len(values)]))


def _weeks_of(days: NDArray[np.float64]) -> NDArray[np.int_]:
    return np.asarray((days.astype(int) + 3) // 7)  # day 0 was a Thursday


class FeatureState:
    """Posts are rows, oldest first, and hashtags are columns, by name."""

    def __init__(self, history: History, ends_midweek: bool = False) -> None:
        self.history, self.posts, self.search = history, history.posts, history.search
        self.size = self.posts.height
        self.first_indexed = max(0, self.size - INDEXED_POSTS)
        hashtags = self.posts["hashtags"]
        used = hashtags.explode()
        self.names = used.unique().sort()
        self.width = len(self.names) + NEW_HASHTAGS
        columns = used.cast(pl.Enum(self.names)).to_physical().to_numpy()
        self.uses = by_rows(hashtags.list.len().to_numpy(), columns, 1, self.width)
        self.days = days_of(self.posts)
        # A stray date must not age every real post, so ages count from the last full week.
        self.now = self.days[-1 if ends_midweek else self.full_weeks[-1][-1]]
        self.ages = (self.now - self.days).clip(0).astype(np.float32)

    def before(self, post: int) -> "FeatureState":
        """As it was when `post` was still to come."""
        if post >= self.size:
            return self
        last, coming = _weeks_of(self.days[post - 1 : post + 1])
        earlier = FeatureState(self.history.before(post), ends_midweek=last == coming)
        if not self.first_indexed:  # no text need be tokenized again
            earlier.terms = self.terms.before(post)
        return earlier

    @cached_property
    def full_weeks(self) -> list[range]:
        """The posts of each week that is not small among these."""
        weeks = runs(_weeks_of(self.days))
        small = small_weeks({week: len(week) for week in weeks})
        return [week for week in weeks if week not in small]

    @cached_property
    def terms(self) -> TermIndex:
        words = self.posts.slice(self.first_indexed).select(words_of(pl.col("text")))
        return TermIndex.of(words.to_series())

    def decay(self, half_life: float) -> Floats:
        """Each post's weight, which halves every `half_life` days."""
        return np.asarray(np.exp2(-np.minimum(self.ages / half_life, 60)))

    @cached_property
    def authors(self) -> NDArray[np.intp]:
        """Each post's author, as a number."""
        names = self.posts.select(who_wrote()).to_series()
        numbers = np.full(self.size, UNKNOWN_AUTHOR)
        numbers[names.is_not_null()] = names.drop_nulls().hash().rank("dense").to_numpy() - 1
        return numbers

    @cached_property
    def by_author(self) -> Sparse:
        """Authors by posts. A last, empty row stands for `UNKNOWN_AUTHOR`."""
        attributed = np.flatnonzero(self.authors != UNKNOWN_AUTHOR)
        return table(self.authors[attributed], attributed, 1, (self.authors.max() + 2, self.size))

    @cached_property
    def used_by_authors(self) -> Sparse:
        """Authors by hashtags."""
        return self.by_author @ self.uses

    def author_numbers(self, posts: pl.DataFrame) -> NDArray[np.intp]:
        """The numbers of these posts' authors: by stable id, or else by handle."""
        if posts["author"].is_null().all() and posts["author_id"].is_null().all():
            return np.full(posts.height, UNKNOWN_AUTHOR)
        hashes, numbers = self._known_as
        asked = posts.select(name.hash() for name in _ID_AND_HANDLE).to_numpy()
        places = np.searchsorted(hashes, asked, side="right") - 1
        by_id, by_handle = np.where(hashes[places] == asked, numbers[places], UNKNOWN_AUTHOR).T
        return np.asarray(np.where(by_id == UNKNOWN_AUTHOR, by_handle, by_id))

    @cached_property
    def _known_as(self) -> tuple[NDArray[np.uint64], NDArray[np.intp]]:
        """Rising hashes of names, and whose they are. A handle means whoever had it last."""
        named = pl.concat(
            self.posts.select(name=name, number=pl.Series(self.authors)).drop_nulls()
            for name in reversed(_ID_AND_HANDLE)
        )
        known = named.with_columns(pl.col("name").hash()).unique("name", keep="last").sort("name")
        return np.append(np.uint64(0), known["name"]), np.append(UNKNOWN_AUTHOR, known["number"])
