"""A history as the arrays that evidence is drawn from."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.posts.schema import who_wrote
from tagdrift.predictors.evidence.tables import Floats, Sparse, by_rows, scaled_rows, table
from tagdrift.predictors.evidence.terms import TermIndex
from tagdrift.predictors.interface import History, days_of
from tagdrift.predictors.words import words_of

INVENTED = 5  # columns after the known hashtags', for those that a post's own words suggest
NOBODY = -1
# Wording is compared with this many of the newest posts, which keeps a large corpus fast.
WORDED_POSTS = 100_000

_ID_AND_HANDLE = pl.col("author_id"), pl.col("author").str.to_lowercase().str.strip_prefix("@")


class Past:
    """Posts are rows, oldest first, and hashtags are columns, by name."""

    def __init__(self, history: History) -> None:
        self.history, self.posts, self.search = history, history.posts, history.search
        self.size = self.posts.height
        self.first_worded = max(0, self.size - WORDED_POSTS)
        hashtags = self.posts["hashtags"]
        self.names = hashtags.explode().unique().sort()
        self.width = len(self.names) + INVENTED
        columns = hashtags.explode().cast(pl.Enum(self.names)).to_physical().to_numpy()
        self.uses = by_rows(hashtags.list.len().to_numpy(), columns, 1, self.width)
        self.days = days_of(self.posts)
        self.ages = (self.days[-1] - self.days).astype(np.float32)

    def before(self, post: int) -> "Past":
        """As it was when `post` was still to come."""
        if post >= self.size:
            return self
        earlier = Past(self.history.before(post))
        if not self.first_worded:  # so no text need be read again
            earlier.terms = self.terms.before(post)
        return earlier

    @cached_property
    def terms(self) -> TermIndex:
        worded = self.posts.slice(self.first_worded).select(words_of(pl.col("text")))
        return TermIndex.of(worded.to_series())

    def faded(self, half_life: float) -> Floats:
        """What each post counts for, when that halves every `half_life` days."""
        return np.asarray(np.exp2(-np.minimum(self.ages / half_life, 60)))

    @cached_property
    def authors(self) -> NDArray[np.intp]:
        """Each post's author, as a number."""
        numbers = self.posts.select(who_wrote().rank("dense").cast(pl.Int64) - 1).to_series()
        return numbers.fill_null(NOBODY).to_numpy()

    @cached_property
    def by_author(self) -> Sparse:
        """Authors by posts. A last, empty row stands for `NOBODY`."""
        signed = np.flatnonzero(self.authors != NOBODY)
        return table(self.authors[signed], signed, 1, (self.authors.max() + 2, self.size))

    def used_by_authors(self, half_life: float = np.inf) -> Sparse:
        """Authors by hashtags."""
        return self.by_author @ scaled_rows(self.uses, self.faded(half_life))

    def recognise(self, posts: pl.DataFrame) -> NDArray[np.intp]:
        """The numbers of these posts' authors: by stable id, or else by handle."""
        known = self._known_as
        names = posts.select(_ID_AND_HANDLE).iter_rows()
        return np.array([known.get(id_, known.get(handle, NOBODY)) for id_, handle in names])

    @cached_property
    def _known_as(self) -> dict[str, int]:
        """A handle that has changed hands means whoever had it last."""
        named = pl.concat(
            self.posts.select(name=name, number=pl.Series(self.authors))
            for name in reversed(_ID_AND_HANDLE)
        )
        known = named.drop_nulls().unique("name", keep="last")
        return dict(zip(known["name"].to_list(), known["number"].to_list(), strict=True))
