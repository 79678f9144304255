"""Every word with its verdict, the most changed first."""

import polars as pl

from tagdrift.trends.popularity import may_be_named
from tagdrift.trends.sample import Sample
from tagdrift.trends.scorer import Scorer
from tagdrift.trends.significance import corrected

STATUS = pl.Enum(["scored", "new", "gone", "rare", "absent"])
_FIGURES = pl.Schema({"score": pl.Float64, "p_value": pl.Float64, "raw_p_value": pl.Float64})


def rank(sample: Sample, scorer: Scorer) -> pl.DataFrame:
    """`word`, `score`, `p_value`, `raw_p_value`, `status`, the sample's counts, and any `moved`."""
    figures, notes = _FIGURES.to_frame(), None
    if sample.rows:
        scores, raw, notes = scorer(sample)
        tests = [[None] * len(scores)] * 2 if raw is None else [corrected(raw), raw]
        figures = pl.DataFrame(dict(zip(_FIGURES, [scores, *tests], strict=True)), _FIGURES)
    named = figures.with_columns(word=pl.Series(list(sample.rows), dtype=pl.String))
    moved = [] if notes is None else [pl.Series("moved", notes, pl.String)]
    scored = named.with_columns(moved).drop_nans("score")
    earlier, later = pl.col("earlier"), pl.col("later")
    status = (
        pl.when(pl.col("score").is_not_null()).then(pl.lit("scored"))
        .when(earlier + later == 0).then(pl.lit("absent"))
        .when(earlier == 0).then(pl.lit("new"))
        .when(later == 0).then(pl.lit("gone"))
        .otherwise(pl.lit("rare"))
    )  # fmt: skip
    return (
        sample.counts.join(scored, on="word", how="left")
        .with_columns(status=status.cast(STATUS))
        .select("word", *_FIGURES, "status", earlier, later, "authors", "^moved$")
        .sort("status", -pl.col("score"), -(earlier + later).cast(pl.Int64), "word")
    )


def may_leave(ranking: pl.DataFrame) -> pl.DataFrame:
    """The rows that may be shown outside the workspace."""
    return ranking.filter(may_be_named("word")).drop("authors")
