"""The learned ranker: its LightGBM model, and ranking by that model."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import polars as pl

from tagdrift.methods.interface import PREDICTIONS, Queries, as_predictions
from tagdrift.methods.ranker.candidates import Candidates, FeatureExtractor
from tagdrift.methods.ranker.compiled import Floats
from tagdrift.methods.ranker.examples import IS_USED, WEIGHT
from tagdrift.methods.ranker.state.vectors import FAR, highest
from tagdrift.methods.ranker.trees import MOST_LEAVES, Trees
from tagdrift.search.threads import thread_count

# Unused candidates weigh so much in training, which multiplies the odds by its inverse.
_NEGATIVE_WEIGHT = 0.25
_SPARE = 3  # beyond the best few, in case some have the same name

_TREES = 180
_PARAMETERS = {
    "objective": "binary",
    "num_leaves": MOST_LEAVES,
    "learning_rate": 0.11,
    "max_delta_step": 2,
    "min_data_in_leaf": 40,
    "lambda_l2": 10,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "bin_construct_sample_cnt": 20_000,
    "use_missing": False,
    "seed": 0,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


class RankerModel:
    """Boosted trees over numbers. They hold no text, hashtag or author."""

    def __init__(self, trees: str) -> None:
        self.trees = trees  # LightGBM's own text format
        self._trees = Trees(trees)
        self._group_of = np.array([name.partition(".")[0] for name in self._trees.feature_names])
        self.groups: list[str] = list(dict.fromkeys(self._group_of.tolist()))

    @classmethod
    def fit(cls, weeks: Iterable[pl.DataFrame]) -> Self | None:
        """On what `examples_of` gave. None if that has no used candidate, or no unused one."""
        import lightgbm  # which takes a second, and is not needed to rank

        found = [examples for examples in weeks if examples.height]
        if not found or (examples := pl.concat(found))[IS_USED].n_unique() < 2:
            return None
        is_used, features = examples[IS_USED].to_numpy(), examples.drop(IS_USED, WEIGHT)
        weights = examples[WEIGHT].to_numpy() * np.where(is_used, 1, _NEGATIVE_WEIGHT)
        data = lightgbm.Dataset(
            features.to_numpy(), is_used, weight=weights, feature_name=features.columns
        )
        return cls(
            lightgbm.train(
                _PARAMETERS | {"num_threads": thread_count()}, data, _TREES
            ).model_to_string()
        )

    def probabilities(self, features: Floats) -> Floats:
        odds = np.exp(self._trees.log_odds(features)) * np.float32(_NEGATIVE_WEIGHT)
        return odds / (1 + odds)

    def contributions(self, features: Floats) -> pl.DataFrame:
        """What each feature group adds to a candidate's log-odds, beside an average one's."""
        import lightgbm

        booster = lightgbm.Booster(model_str=self.trees)
        by_feature = np.asarray(booster.predict(features.T, pred_contrib=True, num_threads=1))[
            :, :-1
        ]
        return pl.DataFrame(
            {group: by_feature[:, self._group_of == group].sum(axis=1) for group in self.groups}
        )


class LearnedRanker:
    def __init__(self, extractor: FeatureExtractor, model: RankerModel) -> None:
        self._extractor, self._model = extractor, model

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        batches = self._extractor.map_batches(
            queries, self._model.groups, lambda found: self._best(found, top + _SPARE).drop("place")
        )
        ranked = pl.concat([PREDICTIONS.to_frame(), *batches]).sort("query", maintain_order=True)
        return ranked.filter(
            pl.int_range(pl.len()) - ranked["query"].search_sorted(ranked["query"], "left") < top
        )

    def evidence(self, queries: Queries, predicted: pl.DataFrame) -> list[dict[str, float]]:
        """For each row that `predict` gave, what each feature group adds to its log-odds."""
        if predicted.is_empty():
            return []
        wanted = predicted.select("query", "hashtag").with_row_index("row")

        def of_wanted(found: Candidates) -> tuple[pl.Series, Floats]:
            chosen = self._best(found, len(found.queries)).join(wanted, on=["query", "hashtag"])
            return chosen["row"], found.features[:, chosen["place"]]

        batches = self._extractor.map_batches(queries, self._model.groups, of_wanted)
        rows, features = zip(*batches, strict=True)
        return self._model.contributions(
            np.hstack(features)[:, pl.concat(rows).arg_sort()]
        ).to_dicts()

    def _best(self, found: Candidates, count: int) -> pl.DataFrame:
        """Each query's, with their places. Of equal scores, the older hashtag leads."""
        scores, starts, rows = (
            self._model.probabilities(found.features),
            found.pairs.starts,
            found.pairs.queries,
        )
        table = np.full((len(starts) - 1, max(1, np.diff(starts).max())), FAR, np.float32)
        table[rows, np.arange(len(rows)) - starts[rows]] = scores
        columns = highest(table, min(count, table.shape[1]))
        best = (starts[:-1, None] + columns)[columns >= 0].astype(np.intp)
        ranked = as_predictions(found.queries[best], found.names(best), scores[best])
        return ranked.with_columns(place=best).unique(
            ["query", "hashtag"], keep="first", maintain_order=True
        )
