"""The paired bootstrap: every method is scored on the same resamples of the same posts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagdrift.evaluation.estimates import Estimate

RESAMPLES = 1_000


@dataclass(frozen=True)
class Resampled:
    value: float
    draws: NDArray[np.float64]

    def __sub__(self, other: "Resampled") -> "Resampled":
        """Paired, if both came from one call of `resample`."""
        return Resampled(self.value - other.value, self.draws - other.draws)

    @property
    def estimate(self) -> Estimate:
        # Rounded, or the last bit of a sum could tell two equal methods apart.
        low, high = np.percentile(self.draws, [2.5, 97.5]).round(9)
        return Estimate(round(self.value, 9), float(low), float(high))


def resample(weeks: Sequence[NDArray[np.float64]]) -> list[Resampled]:
    """Each column's mean over weeks of equal weight. A week has a row for each of its posts."""
    random = np.random.default_rng(0)
    draws = np.zeros((RESAMPLES, weeks[0].shape[1]))
    for posts in weeks:
        for draw in draws:
            times = np.bincount(random.integers(len(posts), size=len(posts)), minlength=len(posts))
            draw += times @ posts / len(posts) / len(weeks)
    values = np.mean([posts.mean(axis=0) for posts in weeks], axis=0)
    return [Resampled(float(value), column) for value, column in zip(values, draws.T, strict=True)]
