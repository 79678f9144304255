"""The learned ranker: its LightGBM model, and ranking by that model."""

from collections.abc import Iterable
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Self

import numpy as np
import polars as pl

from tagdrift.methods.interface import PREDICTIONS, History, Prediction, Queries
from tagdrift.methods.ranker.candidates import Candidates, FeatureExtractor
from tagdrift.methods.ranker.compiled import Floats, floats
from tagdrift.methods.ranker.examples import IS_USED, WEIGHT
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.state.vectors import FAR, highest
from tagdrift.methods.ranker.trees import MOST_LEAVES, Trees
from tagdrift.search.threads import side_by_side

# Unused candidates weigh so much in training, which multiplies the odds by its inverse.
_NEGATIVE_WEIGHT = 0.25
_SPARE = 3  # beyond the best few, in case some have the same name

# Two forests are averaged, and grown side by side: LightGBM's own threads stall on busy cores.
_FORESTS, _TREES = 2, 100
_BETWEEN_FORESTS = "\f"
_PARAMETERS = {
    "objective": "binary",
    "num_leaves": MOST_LEAVES,
    "learning_rate": 0.15,
    "max_delta_step": 2,
    "min_data_in_leaf": 40,
    "lambda_l2": 10,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "bin_construct_sample_cnt": 20_000,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


class RankerModel:
    """Boosted trees over numbers. They hold no text, hashtag or author."""

    def __init__(self, trees: str) -> None:
        self.trees = trees  # each forest in LightGBM's own text format
        self._forests = [Trees(forest) for forest in trees.split(_BETWEEN_FORESTS)]
        self.feature_names = self._forests[0].feature_names
        self._group_of = np.array([name.partition(".")[0] for name in self.feature_names])
        self.groups: list[str] = list(dict.fromkeys(self._group_of.tolist()))

    @classmethod
    def fit(cls, weeks: Iterable[pl.DataFrame]) -> Self | None:
        """On what `examples_of` gave. None if that has no used candidate, or no unused one."""
        import lightgbm  # which takes a second, and is not needed to rank

        found = [examples for examples in weeks if examples.height]
        if not found or (examples := pl.concat(found))[IS_USED].n_unique() < 2:
            return None
        is_used, features = examples[IS_USED].to_numpy(), examples.drop(IS_USED, WEIGHT)
        weights = examples[WEIGHT].to_numpy() * np.where(is_used, 1, _FORESTS * _NEGATIVE_WEIGHT)

        def forest(seed: int) -> str:
            """It has every used candidate, and its own share of the others."""
            rows = is_used | (np.arange(len(is_used)) % _FORESTS == seed)
            table = features.filter(rows).cast(pl.Float32).to_numpy()
            data = lightgbm.Dataset(
                table, is_used[rows], weight=weights[rows], feature_name=features.columns
            )
            return lightgbm.train(_PARAMETERS | {"seed": seed}, data, _TREES).model_to_string()

        return cls(_BETWEEN_FORESTS.join(side_by_side(forest, range(_FORESTS))))

    def probabilities(self, features: Floats) -> Floats:
        log_odds = np.mean([forest.log_odds(features) for forest in self._forests], axis=0)
        odds = np.exp(log_odds) * np.float32(_NEGATIVE_WEIGHT)
        return floats(odds / (1 + odds))

    def contributions(self, features: Floats) -> pl.DataFrame:
        """What each feature group adds to a candidate's log-odds, beside an average one's."""
        by_feature = np.mean([forest.contributions(features) for forest in self._forests], axis=0)
        return pl.DataFrame(
            {group: by_feature[:, self._group_of == group].sum(axis=1) for group in self.groups}
        )


class LearnedRanker:
    def __init__(self, extractor: FeatureExtractor, model: RankerModel) -> None:
        self._extractor, self._model, self.state = extractor, model, extractor.state

    def catch_up(self, history: History) -> None:
        self.state.catch_up(history)

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        return pl.DataFrame(self.rows(queries, top), PREDICTIONS, orient="row")

    def rows(self, queries: Queries, top: int, texts: TextBatch | None = None) -> list[Prediction]:
        """As `predict`. For one query, a frame would cost as much as the trees do."""

        def best(found: Candidates) -> list[Prediction]:
            by_query = groupby(self._best(found, top + _SPARE).items(), lambda item: item[0][0])
            return [(*pair, score) for _, own in by_query for pair, (score, _) in islice(own, top)]

        batches = self._extractor.map_batches(queries, self._model.groups, best, texts)
        return sorted(chain.from_iterable(batches), key=itemgetter(0))

    def evidence(self, queries: Queries, predicted: pl.DataFrame) -> list[dict[str, float]]:
        """For each row, what each feature group adds to its log-odds, if it was a candidate."""
        wanted = predicted.select("query", "hashtag").rows()

        def of_wanted(found: Candidates) -> tuple[list[int], Floats]:
            every = self._best(found, len(found.queries))
            rows = [row for row, pair in enumerate(wanted) if pair in every]
            return rows, found.features[:, [every[wanted[row]][1] for row in rows]]

        if not (batches := self._extractor.map_batches(queries, self._model.groups, of_wanted)):
            return [{} for _ in wanted]
        rows, features = zip(*batches, strict=True)
        table = np.hstack(features)
        found = self._model.contributions(table).to_dicts() if table.size else []
        by_row = dict(zip(chain.from_iterable(rows), found, strict=True))
        return [by_row.get(row, {}) for row in range(predicted.height)]

    def _best(self, found: Candidates, count: int) -> dict[tuple[int, str], tuple[float, int]]:
        """By query and hashtag, their scores and places. Of equals, the older hashtag leads."""
        assert found.feature_names == self._model.feature_names, "RANKER_VERSION was not raised"
        scores, starts, rows = (
            self._model.probabilities(found.features),
            found.pairs.starts,
            found.pairs.queries,
        )
        table = np.full((len(starts) - 1, max(1, np.diff(starts).max())), FAR, np.float32)
        table[rows, np.arange(len(rows)) - starts[rows]] = scores
        columns = highest(table, min(count, table.shape[1]))
        best = (starts[:-1, None] + columns)[columns >= 0].astype(np.intp)
        pairs = zip(found.queries[best].tolist(), found.names(best), strict=True)
        distinct: dict[tuple[int, str], tuple[float, int]] = {}
        for pair, score, place in zip(pairs, scores[best].tolist(), best.tolist(), strict=True):
            distinct.setdefault(pair, (score, place))
        return distinct
