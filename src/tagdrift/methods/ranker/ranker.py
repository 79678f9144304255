"""The predictor: each post's candidates, in the order of their chances."""

import numpy as np
import polars as pl

from tagdrift.methods.interface import PREDICTIONS, History, Queries
from tagdrift.methods.options import LearnedOptions
from tagdrift.methods.ranker.candidates import Candidates, Describer, Descriptions
from tagdrift.methods.ranker.examples import examples_of
from tagdrift.methods.ranker.features.state import Past
from tagdrift.methods.ranker.model import RankerModel


def learn(options: LearnedOptions, history: History) -> RankerModel | None:
    """None if the history is too short to learn from."""
    found = examples_of(Past(history), options)
    return RankerModel.fit(found.evidence, found.is_used, found.signals) if found else None


class Learned:
    def __init__(self, past: Past, options: LearnedOptions, weights: RankerModel) -> None:
        self._weights = weights
        self._describer = Describer(past, weights.pieces, options.neighbours)

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        def best(each: Candidates) -> pl.DataFrame:
            return _best(each.pairs.with_columns(score=self._weights.chances(each.evidence)), top)

        return pl.concat([PREDICTIONS.to_frame(), *self._describer.describe(queries, best)])

    def evidence(self, queries: Queries, predicted: pl.DataFrame) -> list[dict[str, float]]:
        """For each row that `predict` gave, what each piece adds to its log-odds."""
        if predicted.is_empty():
            return []
        wanted = predicted.select("query", "hashtag").with_row_index("row")

        def of_wanted(each: Candidates) -> tuple[pl.Series, Descriptions]:
            found = each.pairs.with_row_index("place").join(wanted, on=["query", "hashtag"])
            return found["row"], each.evidence[found["place"]]

        rows, evidence = zip(*self._describer.describe(queries, of_wanted), strict=True)
        in_order = np.vstack(evidence)[pl.concat(rows).arg_sort()]
        return self._weights.contributions(in_order).to_dicts()


def _best(scored: pl.DataFrame, top: int) -> pl.DataFrame:
    """Each query's `top` rows. Of equal scores, the one that came first leads."""
    ordered = scored.sort("query", "score", descending=[False, True], maintain_order=True)
    queries = ordered["query"]
    return ordered.filter(pl.int_range(pl.len()) - queries.search_sorted(queries, "left") < top)
