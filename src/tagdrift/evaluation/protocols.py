"""The other two ways in which `knn` is scored: without the author, and refreshed every day."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from tagdrift.methods.interface import PREDICTIONS, History, Predictor, Queries, days_of


@dataclass(frozen=True)
class TextOnly:
    predictor: Predictor

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        return self.predictor.predict(queries.anonymous(), top)


@dataclass(frozen=True)
class DayByDay:
    """Predicts each day of UTC from the history's posts of earlier days."""

    history: History  # which reaches into the days to be predicted
    as_of: Callable[[int], Predictor]

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        days, written = days_of(queries.posts).astype(int), days_of(self.history.posts)
        parts = [PREDICTIONS.to_frame()]
        for day in np.unique(days):
            places = np.flatnonzero(days == day)
            found = self.as_of(int(np.searchsorted(written, day))).predict(queries[places], top)
            numbers = pl.Series("query", places, pl.UInt32)
            parts.append(found.with_columns(numbers.gather(found["query"])))
        return pl.concat(parts).sort("query", maintain_order=True)
