"""The trends of some weeks of posts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from tagdrift.trends.counting import HASHTAGS_IN_FULL, count_uses, nameable, period_start, uses_in
from tagdrift.trends.detection import changes_in_use
from tagdrift.trends.kinds import FOUND, as_table
from tagdrift.trends.limits import By
from tagdrift.trends.subjects import Subjects, moves, sample_uses
from tagdrift.trends.successions import successions

_SPELT = ["hashtags", "spellings"]


@dataclass(frozen=True)
class WeekOfPosts:
    number: int
    posts: pl.DataFrame  # with `post`, each one's row among the vectors
    vectors: NDArray[np.float16] | None


class CorpusTrends:
    """It keeps counts and a sample of each week, and not its posts."""

    def __init__(
        self, weeks: Iterable[WeekOfPosts], by: By, since: date, in_full: int = HASHTAGS_IN_FULL
    ) -> None:
        """`weeks` are in order. Those before `since` are only the past of the others."""
        self.by, self.since = by, since
        counts, samples, spellings, vectors = [], [], [], {}
        for week in weeks:
            uses = uses_in(week.posts, period_start(by))
            counts.append(count_uses(uses, in_full).with_columns(week=week.number))
            samples.append(sample_uses(uses.clear() if week.vectors is None else uses, week.number))
            if week.vectors is not None:
                vectors[week.number] = week.vectors
            if "spellings" in week.posts:
                spellings.append(week.posts[_SPELT].explode(_SPELT).group_by(_SPELT).len())
        self.counts, self.subjects = pl.concat(counts), Subjects(pl.concat(samples), vectors)
        self.weeks_with_vectors, self._spellings = list(vectors), spellings

    @cached_property
    def changes_in_use(self) -> pl.DataFrame:
        """As `rows`, less those that moved."""
        return as_table(changes_in_use(self.counts, self.by, self.since), self.counts, self.by)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """`hashtag`, `period`, `kind`, `posts`, `authors`, `score`, `expected` and `start`."""
        # The products are small: threads gain nothing, and on a busy machine wait for each other.
        with threadpool_limits(1, "blas"):
            moved = moves(self.counts, self.subjects, self.by, self.since)
        found = pl.concat([self.changes_in_use.select(FOUND.names()), moved])
        return as_table(found, self.counts, self.by)

    @property
    def shareable_rows(self) -> pl.DataFrame:
        return self.rows.filter(pl.col("hashtag").is_in(nameable(self.counts).implode()))

    @cached_property
    def successions(self) -> pl.DataFrame:
        with threadpool_limits(1, "blas"):
            return successions(self.counts, self.subjects, self.by, self.since)

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Each hashtag's commonest."""
        totals = pl.concat(self._spellings).group_by(_SPELT).sum()
        return dict(totals.sort("len", "spellings")[_SPELT].rows())

    def starts(self, since: date) -> list[date]:
        """Of the periods that have posts."""
        return [start for start in self._starts if start >= since]

    @cached_property
    def _starts(self) -> list[date]:
        return self.counts["start"].unique().sort().to_list()

    def weeks_with(self, hashtag: str, first: date, last: date) -> list[int]:
        is_then = pl.col("start").is_between(first, last)
        return self.counts.filter(is_then, hashtag=hashtag)["week"].unique().sort().to_list()

    def histories(self, hashtags: Sequence[str], since: date | None = None) -> pl.DataFrame:
        """As `rows`, for each period with posts. One with two kinds has the first."""
        keys, is_theirs = ["hashtag", "start"], pl.col("hashtag").is_in(hashtags)
        cells = pl.DataFrame(
            list(product(hashtags, self.starts(since or self.since))),
            {key: FOUND[key] for key in keys},
            orient="row",
        )
        found = self.rows.filter(is_theirs).select(FOUND.names()).unique(keys, keep="first")
        table = as_table(cells.join(found, keys, "left"), self.counts.filter(is_theirs), self.by)
        return table.sort(pl.col("hashtag").cast(pl.Enum(hashtags)), "start")
