"""The learned ranker: each post's candidates, in the order of their probabilities."""

import numpy as np
import polars as pl

from tagdrift.methods.interface import PREDICTIONS, Queries
from tagdrift.methods.options import LearnedOptions
from tagdrift.methods.ranker.candidates import Candidates, FeatureExtractor, FeatureMatrix
from tagdrift.methods.ranker.features.state import FeatureState
from tagdrift.methods.ranker.model import RankerModel


class LearnedRanker:
    def __init__(self, state: FeatureState, options: LearnedOptions, model: RankerModel) -> None:
        self._model = model
        self._extractor = FeatureExtractor(state, model.groups, options.neighbours)

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        def best(candidates: Candidates) -> pl.DataFrame:
            scores = self._model.probabilities(candidates.features)
            return _best(candidates.pairs.with_columns(score=scores), top)

        return pl.concat([PREDICTIONS.to_frame(), *self._extractor.map_batches(queries, best)])

    def evidence(self, queries: Queries, predicted: pl.DataFrame) -> list[dict[str, float]]:
        """For each row that `predict` gave, what each feature group adds to its log-odds."""
        if predicted.is_empty():
            return []
        wanted = predicted.select("query", "hashtag").with_row_index("row")

        def of_wanted(candidates: Candidates) -> tuple[pl.Series, FeatureMatrix]:
            found = candidates.pairs.with_row_index("place").join(wanted, on=["query", "hashtag"])
            return found["row"], candidates.features[found["place"]]

        rows, features = zip(*self._extractor.map_batches(queries, of_wanted), strict=True)
        in_order = np.vstack(features)[pl.concat(rows).arg_sort()]
        return self._model.contributions(in_order).to_dicts()


def _best(scored: pl.DataFrame, top: int) -> pl.DataFrame:
    """Each query's `top` rows. Of equal scores, the one that came first leads."""
    ordered = scored.sort("query", "score", descending=[False, True], maintain_order=True)
    queries = ordered["query"]
    return ordered.filter(pl.int_range(pl.len()) - queries.search_sorted(queries, "left") < top)
