"""A sequential permutation test of the periods, and the correction for many words."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tagdrift.trends.distances import Splits, Statistics

SIGNIFICANT = 0.05

_FIRST_SHUFFLES = 199
_SHUFFLES_AT_ONCE = 256
_SHUFFLES_PER_WORD = 200  # at most: enough for one word alone to pass `_BEYOND_DOUBT`
_ENOUGH_TIES = 10  # shuffles that score as high as the true periods, which settles a p-value
_BEYOND_DOUBT = 0.01


class PermutationResult(NamedTuple):
    scores: Statistics
    by_chance: Statistics  # the mean score under shuffled periods
    p_values: Statistics


def corrected(p_values: Statistics) -> Statistics:
    """Benjamini and Hochberg's: under 0.05, about 5% of the words found are false finds."""
    from scipy.stats import false_discovery_control

    return np.asarray(false_discovery_control(p_values)) if len(p_values) else p_values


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
