"""How many posts and authors each hashtag has in each period."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift import weeks
from tagdrift.posts.schema import who_wrote
from tagdrift.trends.limits import By
from tagdrift.trends.popularity import may_be_named

COUNTED_COLUMNS = ["created_at", "author", "author_id", "hashtags"]
FEWEST_AUTHORS = 5  # of a trend. A corpus with fewer has its posts counted.
HASHTAGS_IN_FULL = 30  # an author with more in a period adds no more to its size


def period_start(by: By) -> pl.Expr:
    return pl.col("created_at").dt.date().dt.truncate("1w" if by == "week" else "1d")


def period_name(by: By, start: str = "start") -> pl.Expr:
    """As 2021-W08, or as 2021-02-22."""
    return pl.col(start).dt.strftime(weeks.FORMAT if by == "week" else "%F")


def uses_in(posts: pl.DataFrame, start: pl.Expr) -> pl.DataFrame:
    """A row for each hashtag of each post. A post with no author is one more `account`'s."""
    author, unsigned = who_wrote(), pl.struct("created_at", pl.int_range(pl.len()).alias("row"))
    return posts.select(
        "^post$",
        start=start,
        account=pl.when(author.is_null()).then(unsigned.hash()).otherwise(author.hash()),
        is_signed=author.is_not_null(),
        hashtag="hashtags",
    ).explode("hashtag")


def count_uses(uses: pl.DataFrame, in_full: int = HASHTAGS_IN_FULL) -> pl.DataFrame:
    """A row for each `hashtag` and period that has it, with some `accounts` of the period.

    A period's `size` is the sum of its hashtags' authors. Unlike the number of accounts, that keeps
    in step with each hashtag's when a period is quiet or has just begun.
    """
    pairs = uses.group_by("start", "hashtag", "account", "is_signed").len("posts")
    sizes = (
        pairs.group_by("start", "account")
        .len()
        .group_by("start")
        .agg(
            size=pl.col("len").clip(upper_bound=in_full).sum(),
            accounts=pl.col("account").head(FEWEST_AUTHORS),
        )
    )
    counts = pairs.group_by("start", "hashtag").agg(
        pl.col("posts").sum(), authors=pl.len(), signed=pl.col("is_signed").sum()
    )
    return counts.join(sizes, on="start")


def nameable(counts: pl.DataFrame) -> pl.Series:
    """The hashtags that may be shown outside the workspace."""
    known = pl.when(pl.col("signed") > 0).then("signed").otherwise("posts")
    return counts.with_columns(authors=known).filter(may_be_named("hashtag"))["hashtag"].unique()


@dataclass(frozen=True)
class CountTable:
    """Counts with a row for each period that has posts, and a column for each of `hashtags`."""

    counts: pl.DataFrame
    hashtags: pl.Series

    @cached_property
    def periods(self) -> pl.DataFrame:
        of_period = pl.col("size", "accounts").first(), pl.col("posts").sum()
        return self.counts.group_by("start").agg(of_period).sort("start")

    @cached_property
    def starts(self) -> list[date]:
        return self.periods["start"].to_list()

    def matrix(self, column: str) -> NDArray[np.int32]:
        rows = self.periods.select("start").with_row_index("row")
        columns = self.hashtags.to_frame("hashtag").with_row_index("column")
        cells = self.counts.join(columns, on="hashtag").join(rows, on="start")
        matrix = np.zeros((rows.height, columns.height), np.int32)
        matrix[cells["row"], cells["column"]] = cells[column]
        return matrix
