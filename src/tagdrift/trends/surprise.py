"""How far a count is from what chance would give."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.float64]

SURPRISING = 4.0  # standard deviations: chance gives as much about once in 30,000 times
FOLD = 2  # in a large corpus, the smallest changes are beyond chance


def log_likelihood(count: ArrayLike, size: ArrayLike) -> Numbers:
    """Of a Poisson count at its own rate, less the terms that cancel in a comparison."""
    count = np.asarray(count, np.float64)
    return count * np.log(np.maximum(count, 1) / np.maximum(size, 1))  # type: ignore[no-any-return]


def surprise(
    count: ArrayLike, size: ArrayLike, before: ArrayLike, size_before: ArrayLike
) -> Numbers:
    """The root of Dunning's log-likelihood ratio for two shares, in standard deviations."""
    apart = log_likelihood(count, size) + log_likelihood(before, size_before)
    as_one = log_likelihood(np.add(count, before), np.add(size, size_before))
    ratio: Numbers = 2 * (apart - as_one).clip(0)
    return ratio**0.5
