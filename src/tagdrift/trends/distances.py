"""Measures of how far apart two periods' vectors of a word lie."""

from collections.abc import Callable

import numpy as np

from tagdrift.trends.geometry import cosine_distance, unit
from tagdrift.trends.sample import Vectors
from tagdrift.trends.scorer import means
from tagdrift.trends.significance import Figures, Splits, shuffled

_SHUFFLES = 100
_SWAPS, _SWAPPED_SHARE = 20, 0.4


def of_means(vectors: Vectors) -> Callable[[Splits], Figures]:
    """The cosine distance of the two means, which the literature calls PRT."""
    return lambda splits: cosine_distance(*means(vectors, splits))


def average_pairwise(vectors: Vectors) -> Callable[[Splits], Figures]:
    """The mean cosine of all pairs across periods is the product of the two mean unit vectors."""
    units = unit(vectors)
    return lambda splits: 1 - np.vecdot(*means(units, splits), dtype=np.float64)


def blend(vectors: Vectors) -> Callable[[Splits], Figures]:
    """Each of those two fails on corpora where the other does well.

    With equal weights, a very broad word could outrank one whose meaning was replaced.
    """
    pairwise, between_means = average_pairwise(vectors), of_means(vectors)
    by_chance = between_means(shuffled(len(vectors), _SHUFFLES, np.random.default_rng(0))).mean()
    return lambda splits: (pairwise(splits) + 2 * (between_means(splits) - by_chance)) / 3


def swap(vectors: Vectors) -> Callable[[Splits], Figures]:
    """How much the distance of the means changes when some usages trade periods."""
    half, random = len(vectors) // 2, np.random.default_rng(0)
    centred = vectors - vectors.mean(axis=0)
    products = centred @ centred.T
    stays = np.where(np.arange(half) < round(_SWAPPED_SHARE * half), -1, 1).astype(np.float32)
    trades = random.permuted(np.tile(stays, (_SWAPS, 2, 1)), axis=2).reshape(_SWAPS, -1)
    sides = np.vstack([np.ones_like(trades[0]), trades]) * np.repeat([-1, 1], half).astype(
        np.float32
    )

    def score(splits: Splits) -> Figures:
        places = splits.argsort(axis=1, kind="stable").argsort(axis=1)  # with the earlier first
        signs = sides[:, places].reshape(-1, len(vectors))
        squares = np.vecdot(signs @ products, signs).clip(min=0).reshape(len(sides), -1)
        distance, *swapped = np.sqrt(squares, dtype=np.float64) / half
        return np.abs(distance - swapped).mean(axis=0)  # type: ignore[no-any-return]

    return score
