"""The model that turns a candidate's evidence into the chance that its hashtag is used."""

from typing import Self

import lightgbm
import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.ranker.candidates import Descriptions

# Training sees one wrong candidate in this many, which overstates every odds as many times.
WRONG_PER_SAMPLED = 4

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
        self.signals: list[str] = self._booster.feature_name()
        self._piece_of = np.array([signal.partition(".")[0] for signal in self.signals])
        self.pieces: list[str] = list(dict.fromkeys(self._piece_of.tolist()))

    @classmethod
    def fit(cls, evidence: Descriptions, is_used: NDArray[np.bool_], signals: list[str]) -> Self:
        examples = lightgbm.Dataset(evidence, is_used, feature_name=signals)
        return cls(lightgbm.train(_PARAMETERS, examples, _TREES).model_to_string())

    def chances(self, evidence: Descriptions) -> NDArray[np.float64]:
        odds = np.exp(self._predict(evidence, raw_score=True)) / WRONG_PER_SAMPLED
        return odds / (1 + odds)

    def contributions(self, evidence: Descriptions) -> pl.DataFrame:
        """What each piece adds to each candidate's log-odds, beside an average candidate's."""
        by_signal = self._predict(evidence, pred_contrib=True)[:, :-1]
        return pl.DataFrame(
            {piece: by_signal[:, self._piece_of == piece].sum(axis=1) for piece in self.pieces}
        )

    def _predict(self, evidence: Descriptions, **kind: bool) -> NDArray[np.float64]:
        if not len(evidence):  # which LightGBM refuses
            return np.empty(0)
        return np.asarray(self._booster.predict(evidence, num_threads=1, **kind))
