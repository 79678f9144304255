"""The trends of some weeks of posts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from tagdrift.trends.counting import count_uses, nameable, period_start, uses_in
from tagdrift.trends.detection import changes_in_use
from tagdrift.trends.kinds import FOUND, as_table
from tagdrift.trends.limits import By
from tagdrift.trends.subjects import Subjects, moves, sample_uses
from tagdrift.trends.successions import successions


@dataclass(frozen=True)
class WeekOfPosts:
    posts: pl.DataFrame  # with `post`, each one's row among the vectors
    vectors: NDArray[np.float16] | None


class CorpusTrends:
    """It keeps counts and a sample of each week, and not its posts."""

    def __init__(self, weeks: Iterable[WeekOfPosts], by: By, since: date = date.min) -> None:
        """`weeks` are in order. Those before `since` are only the past of the others."""
        self.by, self.since = by, since
        counts, samples, vectors = [], [], {}
        for number, week in enumerate(weeks):
            uses = uses_in(week.posts, period_start(by))
            counts.append(count_uses(uses))
            has_vectors = week.vectors is not None
            samples.append(sample_uses(uses if has_vectors else uses.clear(), number))
            if week.vectors is not None:
                vectors[number] = week.vectors
        self.counts, self.subjects = pl.concat(counts), Subjects(pl.concat(samples), vectors)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """`hashtag`, `period`, `kind`, `posts`, `authors`, `score`, `expected` and `start`."""
        # The products are small: threads gain nothing, and on a busy machine wait for each other.
        with threadpool_limits(1, "blas"):
            moved = moves(self.counts, self.subjects, self.by, self.since)
        found = pl.concat([changes_in_use(self.counts, self.by, self.since), moved])
        return as_table(found, self.counts, self.by)

    @property
    def shareable_rows(self) -> pl.DataFrame:
        return self.rows.filter(pl.col("hashtag").is_in(nameable(self.counts).implode()))

    @cached_property
    def successions(self) -> pl.DataFrame:
        with threadpool_limits(1, "blas"):
            return successions(self.counts, self.subjects, self.by, self.since)

    def histories(self, hashtags: Sequence[str]) -> pl.DataFrame:
        """As `rows`, for each period with posts. One with two kinds has the first."""
        periods = self.counts.select(pl.col("start").unique()).filter(pl.col("start") >= self.since)
        keys = ["hashtag", "start"]
        found = self.rows.select(FOUND.names()).unique(keys, keep="first")
        cells = periods.join(pl.DataFrame({"hashtag": hashtags}, {"hashtag": pl.String}), how="cross")
        table = as_table(cells.join(found, on=keys, how="left"), self.counts, self.by)
        return table.sort(pl.col("hashtag").cast(pl.Enum(hashtags)), "start")
