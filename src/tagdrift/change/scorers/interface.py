"""What a scorer is, and how any measure on contextual vectors becomes one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tagdrift.change.sample import Reading, Sample, Vectors
from tagdrift.change.significance import Figures, Splits, shuffle_test


class Scores(NamedTuple):
    """For each word of the sample's `rows`. Higher means more change."""

    scores: Figures
    p_values: Figures | None  # before correction. None if shuffling is no test of this score


Scorer = Callable[[Sample], Scores]
# Given one word's vectors, it scores any number of ways to divide them, all at once.
Measure = Callable[[Vectors], Callable[[Splits], Figures]]


@dataclass(frozen=True)
class Contextual:
    """What shuffled periods would score is taken off: sampling noise, and the word's breadth."""

    measure: Measure
    keeps_breadth: bool = False
    reading: Reading = "context"

    def __call__(self, sample: Sample) -> Scores:
        words = list(sample.rows)

        @lru_cache(maxsize=1)
        def measure(word: int) -> Callable[[Splits], Figures]:
            return self.measure(sample.vectors(words[word], self.reading))

        sizes = [rows.stop - rows.start for rows in sample.rows.values()]
        found = shuffle_test(lambda word, splits: measure(word)(splits), sizes, sample.options.seed)
        is_net = sample.options.less_chance and not self.keeps_breadth
        return Scores(found.scores - found.by_chance * is_net, found.p_values)


def means(vectors: Vectors, splits: Splits) -> tuple[Vectors, Vectors]:
    """Of the earlier half and of the later, a row for each split."""
    later = splits.astype(np.float32) @ vectors / (len(vectors) // 2)
    return 2 * vectors.mean(axis=0) - later, later


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    return scaled


def cosine_distance(first: Vectors, second: Vectors) -> Figures:
    """Row by row. As half a squared distance, which keeps its digits when it is small."""
    return np.square(unit(first) - unit(second)).sum(axis=-1, dtype=np.float64) / 2  # type: ignore[no-any-return]
