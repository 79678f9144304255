"""The kinds of trend, and the table of them that the command, the weekly run and the API share."""

import polars as pl

from tagdrift.trends.counting import period_name
from tagdrift.trends.limits import By

UP, DOWN, MOVED = ("rising", "new", "back"), ("falling", "gone"), "moved"
KIND = pl.Enum([*UP, *DOWN, MOVED])
FOUND = pl.Schema(
    {
        "hashtag": pl.String(),
        "start": pl.Date(),
        "kind": KIND,
        "score": pl.Float64(),
        "expected": pl.Float64(),  # the authors that its earlier share would give
    }
)
COLUMNS = ["hashtag", "period", "kind", "posts", "authors", "score"]

IS_UP, IS_DOWN = pl.col("kind").is_in(UP), pl.col("kind").is_in(DOWN)


def as_table(found: pl.DataFrame, counts: pl.DataFrame, by: By) -> pl.DataFrame:
    """With each one's counts. In a period, those that rose come first, by their scores."""
    return (
        found.join(counts, on=["hashtag", "start"], how="left")
        .with_columns(
            pl.col("posts", "authors").fill_null(0).cast(pl.Int64),
            pl.col("score").round(2),
            pl.col("expected").round(1),
            period=period_name(by),
        )
        .sort("start", ~IS_UP, ~IS_DOWN, -pl.col("score"), "hashtag", nulls_last=True)
        .select(*COLUMNS, "expected", "start")
    )
