"""Whether scores are the probabilities that they claim to be."""

from typing import NamedTuple

import polars as pl

_BINS = 10


class Bin(NamedTuple):
    score: float  # the mean of its suggestions'
    used: float  # the share of them that were used
    suggestions: int


def calibration(predictions: pl.DataFrame, truth: pl.Series) -> list[Bin]:
    """Suggestions in bins of equal width by score, from the lowest up."""
    score = pl.col("score")
    bins = (
        predictions.with_columns(truth=truth.gather(predictions["query"]))
        .group_by(bin=(score * _BINS).floor().clip(0, _BINS - 1))
        .agg(score.mean(), used=pl.col("hashtag").is_in(pl.col("truth")).mean(), count=pl.len())
        .sort("bin")
        .select(pl.col("score", "used").round(6), "count")
    )
    return [Bin(*row) for row in bins.iter_rows()]


def calibration_error(bins: list[Bin]) -> float:
    """The gap between score and use, averaged over suggestions."""
    gaps = sum(abs(row.score - row.used) * row.suggestions for row in bins)
    return round(gaps / sum(row.suggestions for row in bins), 6)
