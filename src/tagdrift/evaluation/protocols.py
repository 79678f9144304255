"""What a method may see when it is scored: earlier weeks or days, with the author or not."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tagdrift.evaluation.evaluator import FittedMethod
from tagdrift.methods.interface import PREDICTIONS, History, Predictor, Queries, days_of
from tagdrift.methods.knn import Knn
from tagdrift.methods.options import MethodOptions
from tagdrift.methods.ranking import rankings
from tagdrift.methods.registry import ScoringProtocol

if TYPE_CHECKING:
    from tagdrift.methods.ranker.model import RankerModel


class Backtest:
    """A method that is fitted on `earlier`, under any protocol.

    The daily one needs `through`: the same history, followed by the posts to be predicted.
    """

    def __init__(
        self,
        options: MethodOptions,
        model: "RankerModel | None",
        earlier: History,
        through: History | None = None,
        predictor_class: Any = Knn,
    ) -> None:
        self._seen, self._history = earlier.hashtags["hashtag"], through or earlier
        self._as_of = rankings(options, self._history, model, predictor_class)
        self._weekly = cache(partial(self._as_of, earlier.posts.height))

    def under(self, protocol: ScoringProtocol) -> FittedMethod:
        if protocol == "daily":
            self._weekly.cache_clear()  # at a million posts, its features take gigabytes
            return FittedMethod(DayByDay(self._history, self._as_of), self._seen)
        weekly = self._weekly()
        return FittedMethod(TextOnly(weekly) if protocol == "text" else weekly, self._seen)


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
