"""A word in a period as a Gaussian over its vectors: Aida and Bollegala's sibling distributions."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from tagdrift.trends.sample import Vectors
from tagdrift.trends.scorer import means
from tagdrift.trends.significance import Figures, Splits

_DRAWS = 1_000
_VARIANCE_FLOOR = 0.05  # as a share of a dimension's variance over both periods


def sampled(vectors: Vectors) -> Callable[[Splits], Figures]:
    """The mean Chebyshev distance between draws from two Gaussians with full covariances.

    A draw is the mean plus a random mix of the centred vectors, so no matrix is factorised, and
    another split moves every draw along one direction. Covariances are divided by n, which
    offsets the noise in the means.
    """
    half, centred = len(vectors) // 2, vectors - vectors.mean(axis=0)
    mix = _normal(len(vectors)) / np.float32(np.sqrt(half))
    spread = mix @ centred

    def score(splits: Splits) -> Figures:
        lengths = 2 + (2 * splits - 1).astype(np.float32) @ mix.T
        gaps, found = np.empty_like(spread), []
        for length, earlier in zip(lengths, means(centred, splits)[0], strict=True):
            np.multiply(length[:, None], earlier, out=gaps)
            gaps += spread
            found.append(np.abs(gaps, out=gaps).max(axis=1).mean(dtype=np.float64))
        return np.array(found)

    return score


def jeffreys(vectors: Vectors) -> Callable[[Splits], Figures]:
    """The mean of both Kullback-Leibler divergences between diagonal Gaussians."""
    standard = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0).clip(min=1e-6)

    def score(splits: Splits) -> Figures:
        centres, squares = np.array(means(standard, splits)), np.array(means(standard**2, splits))
        first, second = squares - centres**2 + _VARIANCE_FLOOR
        gap = (centres[0] - centres[1]) ** 2
        terms = (first + gap) / second + (second + gap) / first - 2
        return terms.sum(axis=1, dtype=np.float64) / 4  # type: ignore[no-any-return]

    return score


@lru_cache(maxsize=4)
def _normal(size: int) -> Vectors:
    """The same for every word, so that the luck of the draw does not reorder them."""
    return np.random.default_rng(0).standard_normal((_DRAWS, size), dtype=np.float32)
