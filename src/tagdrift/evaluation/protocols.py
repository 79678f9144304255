"""What a method may see when it is scored: earlier weeks, days or minutes, and the author."""

from dataclasses import dataclass

import polars as pl

from tagdrift.evaluation.evaluator import FittedMethod
from tagdrift.methods.cutoffs import DAILY, LIVE, WEEKLY
from tagdrift.methods.interface import Predictor, Queries, just_after
from tagdrift.methods.registry import ScoringProtocol

_CUTOFFS = {"weekly": WEEKLY, "text": WEEKLY, "daily": DAILY, "live": LIVE}


class Backtest:
    """A predictor that is fitted on the posts `earlier`, under any protocol.

    For the daily and live ones, its history goes on with the posts to be predicted.
    """

    def __init__(self, predictor: Predictor, earlier: pl.DataFrame) -> None:
        self._predictor, self._seen = predictor, earlier["hashtags"].explode().unique()
        self._end = just_after(earlier["created_at"][-1])

    def under(self, protocol: ScoringProtocol) -> FittedMethod:
        cutoff = _CUTOFFS[protocol]
        if cutoff is WEEKLY:  # in a split that ignores time, all that was fitted on may be seen
            cutoff = pl.max_horizontal(cutoff, self._end)
        return FittedMethod(_AsOf(self._predictor, cutoff, protocol == "text"), self._seen)


@dataclass(frozen=True)
class _AsOf:
    predictor: Predictor
    cutoff: pl.Expr
    is_anonymous: bool

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        queries = queries.as_of(self.cutoff)
        return self.predictor.predict(queries.anonymous() if self.is_anonymous else queries, top)
