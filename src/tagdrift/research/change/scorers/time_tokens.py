"""TempoBERT's two scores, for a model that `adapt` has taught the periods.

Neither has a p-value: the model was trained to tell these periods apart, so every word would pass.
"""

from collections.abc import Callable

import numpy as np

from tagdrift.trends.sample import Sample, Vectors
from tagdrift.trends.scorer import Contextual, Scorer, Scores, means
from tagdrift.trends.significance import Figures, Splits


class Difference(Scorer):
    """How surely the word's texts can be dated."""

    def __call__(self, sample: Sample) -> Scores:
        earlier, later = sample.read("dates").astype(np.float64).T
        sureness = np.abs(later - earlier)
        return Scores(np.array([sureness[rows].mean() for rows in sample.rows.values()]), None)


class Distance(Scorer):
    """Between the word's mean vectors, each text read as of its own period."""

    def __call__(self, sample: Sample) -> Scores:
        return Contextual(_euclidean, reading="timed")(sample)._replace(p_values=None)


def _euclidean(vectors: Vectors) -> Callable[[Splits], Figures]:
    return lambda splits: np.linalg.norm(np.subtract(*means(vectors, splits)), axis=1)
