"""The columns of a post, from a source's row to a week's record."""

from collections.abc import Mapping

import polars as pl

from tagdrift import weeks
from tagdrift.posts.reasons import Reason

POST = pl.Schema(
    {
        "id": pl.String(),
        "created_at": pl.Datetime("us", "UTC"),
        "author": pl.String(),  # the handle
        "author_id": pl.String(),  # stays the same when the handle changes
        "text": pl.String(),
        "hashtags": pl.List(pl.String),  # distinct keys
        "spellings": pl.List(pl.String),  # the same hashtags as written, without the sign
    }
)

# What a source yields: one row for each row of input, so that all are accounted for.
# `dropped` is null for a post that is kept, and otherwise a `Reason`.
ROW = pl.Schema({**POST, "line": pl.Int64(), "dropped": pl.String()})

# One more column, of a batch that ends its file in mid-line, so that an id may not be whole.
MAY_BE_CUT = "may_be_cut"
TELLING_START = 6  # so many characters of an id are no other id's start by chance

# Past time and id, the other columns only order rows that sources disagree about.
CANONICAL_ORDER = ["created_at", "id", "text", "author_id", "author", "spellings"]


def first_reason(conditions: Mapping[Reason, pl.Expr | pl.Series]) -> pl.Expr:
    """For each row, the first reason to drop it whose condition holds, or null."""
    reasons = (pl.when(holds).then(pl.lit(reason.value)) for reason, holds in conditions.items())
    return pl.coalesce(reasons)


def who_wrote() -> pl.Expr:
    """One name for each author: the stable id where there is one, else the handle."""
    return pl.coalesce("author_id", pl.col("author").str.to_lowercase())


def week_of(moment: str = "created_at") -> pl.Expr:
    return pl.col(moment).dt.strftime(weeks.FORMAT)
