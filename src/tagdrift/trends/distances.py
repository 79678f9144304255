"""Distances between two periods' vectors, and a permutation test of whether they are chance."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

Splits = NDArray[np.bool_]  # a row for each way to divide the usages in half: True is later

Statistics = NDArray[np.float64]

Statistic = Callable[[Splits], Statistics]  # of one word, under any number of splits at once

Floats = TypeVar("Floats", Vectors, Statistics)

SIGNIFICANT = 0.05

_FIRST_SHUFFLES = 199

_SHUFFLES_AT_ONCE = 256

_SHUFFLES_PER_WORD = 200  # at most: enough for one word alone to pass `_BEYOND_DOUBT`

_ENOUGH_TIES = 10  # shuffles that score as high as the true periods, which settles a p-value

_BEYOND_DOUBT = 0.01


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    return scaled


def cosine_distance(first: Floats, second: Floats) -> Statistics:
    """Row by row. As half a squared distance, which keeps its digits when it is small."""
    return np.square(unit(first) - unit(second)).sum(axis=-1, dtype=np.float64) / 2  # type: ignore[no-any-return]


def means(vectors: Vectors, splits: Splits) -> tuple[Vectors, Vectors]:
    """Of the earlier half and of the later, a row for each split."""
    later = splits.astype(np.float32) @ vectors / (len(vectors) // 2)
    return 2 * vectors.mean(axis=0) - later, later


def of_means(vectors: Vectors) -> Statistic:
    """The cosine distance of the two means, which the literature calls PRT."""
    return lambda splits: cosine_distance(*means(vectors, splits))


class PermutationResult(NamedTuple):
    scores: Statistics
    by_chance: Statistics  # the mean score under shuffled periods
    p_values: Statistics


def corrected(p_values: Statistics) -> Statistics:
    """Benjamini and Hochberg's: under 0.05, about 5% of the words found are false finds."""
    order = np.argsort(p_values)[::-1]  # SciPy has this, but takes a second to import
    adjusted = np.empty(len(order))
    scaled = p_values[order] * (len(order) / np.arange(len(order), 0, -1))
    adjusted[order] = np.minimum.accumulate(scaled)
    return adjusted


def shuffled(usages: int, times: int, random: np.random.Generator) -> Splits:
    return random.permuted(np.tile(_halves(usages), (times, 1)), axis=1)


def _halves(usages: int) -> Splits:
    return np.arange(usages) >= usages // 2


def permutation_test(
    score: Callable[[int, Splits], Statistics], sizes: Sequence[int], seed: int
) -> PermutationResult:
    """`score` takes a word's number. A word is shuffled only for as long as it is in doubt."""
    random = np.random.default_rng(seed)
    scores, totals, ties, shuffles = np.zeros((4, len(sizes)))

    def shuffle(word: int, times: int) -> None:
        found = score(word, np.vstack([_halves(sizes[word]), shuffled(sizes[word], times, random)]))
        scores[word] = found[0]
        totals[word] += found[1:].sum()
        ties[word] += np.sum(found[1:] >= found[0] - 1e-6 * abs(found[0]) - 1e-7)
        shuffles[word] += times

    in_doubt, target = np.ones(len(sizes), dtype=bool), _FIRST_SHUFFLES
    while in_doubt.any():
        for word in np.flatnonzero(in_doubt).tolist():
            while shuffles[word] < target and ties[word] < _ENOUGH_TIES:
                shuffle(word, min(target - int(shuffles[word]), _SHUFFLES_AT_ONCE))
        in_doubt = (ties < _ENOUGH_TIES) & (shuffles < _SHUFFLES_PER_WORD * len(sizes))
        in_doubt &= corrected((1 + ties) / (1 + shuffles)) > _BEYOND_DOUBT
        target = 2 * target + 1
    return PermutationResult(scores, totals / shuffles, (1 + ties) / (1 + shuffles))
