"""The LightGBM model: from a candidate's features to the probability that it is used."""

from typing import Self

import lightgbm
import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.ranker.candidates import FeatureMatrix

# Training sees one negative candidate in this many, which multiplies the odds by as much.
NEGATIVE_SAMPLING = 4

_TREES = 100
_PARAMETERS = {
    "objective": "binary",
    "num_leaves": 24,
    "learning_rate": 0.12,
    "min_data_in_leaf": 30,
    "lambda_l2": 10,
    "feature_fraction": 0.5,
    "extra_trees": True,
    "max_bin": 63,
    "seed": 0,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # more gain little at this size, and stall when the cores are busy
    "verbosity": -1,
}


class RankerModel:
    """Boosted trees over numbers. They hold no text, hashtag or author."""

    def __init__(self, trees: str) -> None:
        self.trees = trees  # LightGBM's own text format
        self._booster = lightgbm.Booster(model_str=trees)
        self.feature_names: list[str] = self._booster.feature_name()
        self._group_of = np.array([name.partition(".")[0] for name in self.feature_names])
        self.groups: list[str] = list(dict.fromkeys(self._group_of.tolist()))

    @classmethod
    def fit(
        cls, features: FeatureMatrix, is_used: NDArray[np.bool_], feature_names: list[str]
    ) -> Self:
        examples = lightgbm.Dataset(features, is_used, feature_name=feature_names)
        return cls(lightgbm.train(_PARAMETERS, examples, _TREES).model_to_string())

    def probabilities(self, features: FeatureMatrix) -> NDArray[np.float64]:
        odds = np.exp(self._predict(features, raw_score=True)) / NEGATIVE_SAMPLING
        return odds / (1 + odds)

    def contributions(self, features: FeatureMatrix) -> pl.DataFrame:
        """What each feature group adds to a candidate's log-odds, beside an average one's."""
        by_feature = self._predict(features, pred_contrib=True)[:, :-1]
        return pl.DataFrame(
            {group: by_feature[:, self._group_of == group].sum(axis=1) for group in self.groups}
        )

    def _predict(self, features: FeatureMatrix, **kind: bool) -> NDArray[np.float64]:
        if not len(features):  # which LightGBM refuses
            return np.empty(0)
        return np.asarray(self._booster.predict(features, num_threads=1, **kind))
