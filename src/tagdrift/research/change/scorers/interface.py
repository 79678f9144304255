"""What a scorer is, and the scorers that read a contextual model's outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tagdrift.research.change.sample import ModelOutput, TextSample
from tagdrift.research.periods import Period
from tagdrift.trends.distances import Statistic, Vectors, means
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.ranking import Scores, permutation_scores


class Scorer:
    def model(self, options: ChangeOptions) -> str:
        """The model that it uses, for the report."""
        return Path(options.model).name

    def prepared(
        self, periods: Sequence[Period], words: Sequence[str], options: ChangeOptions
    ) -> Sequence[Period]:
        """The periods as the words should be looked for in them."""
        return periods

    def __call__(self, sample: TextSample) -> Scores:
        raise NotImplementedError


@dataclass(frozen=True)
class Contextual(Scorer):
    measure: Callable[[Vectors], Statistic]  # given one word's vectors
    keeps_breadth: bool = False
    output: ModelOutput = "context"

    def __call__(self, sample: TextSample) -> Scores:
        return permutation_scores(
            sample,
            lambda word: self.measure(sample.vectors(word, self.output)),
            self.keeps_breadth,
        )


class TimeDifference(Scorer):
    """How surely the word's texts can be dated, which is one of TempoBERT's two scores.

    Neither has a p-value: the model was trained to tell the periods apart, so all words would pass.
    """

    def __call__(self, sample: TextSample) -> Scores:
        earlier, later = sample.encoded("dates").astype(np.float64).T
        confidence = np.abs(later - earlier)
        return Scores(np.array([confidence[rows].mean() for rows in sample.rows.values()]), None)


class TimeDistance(Scorer):
    """Between the word's mean vectors, each text read as of its own period."""

    def __call__(self, sample: TextSample) -> Scores:
        return Contextual(_euclidean, output="timed")(sample)._replace(p_values=None)


def _euclidean(vectors: Vectors) -> Statistic:
    return lambda splits: np.linalg.norm(np.subtract(*means(vectors, splits)), axis=1)
