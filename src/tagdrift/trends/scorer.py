"""What a scorer is, and how any measure on contextual vectors becomes one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.periods import Period
from tagdrift.trends.sample import Reading, Sample, Vectors
from tagdrift.trends.significance import Figures, Splits, shuffle_test


class Scores(NamedTuple):
    """For each word of the sample's `rows`. Higher means more change."""

    scores: Figures
    p_values: Figures | None  # before correction. None if shuffling is no test of this score
    notes: Sequence[str] | None = None  # what moved, in words


class Scorer:
    def model(self, options: ChangeOptions) -> str:
        """What it reads with, for the report."""
        return Path(options.model).name

    def prepared(
        self, periods: Sequence[Period], words: Sequence[str], options: ChangeOptions
    ) -> Sequence[Period]:
        """The periods as the words should be looked for in them."""
        return periods

    def __call__(self, sample: Sample) -> Scores:
        raise NotImplementedError


# Given one word's vectors, it scores any number of ways to divide them, all at once.
Measure = Callable[[Vectors], Callable[[Splits], Figures]]


@dataclass(frozen=True)
class Contextual(Scorer):
    measure: Measure
    keeps_breadth: bool = False
    reading: Reading = "context"

    def __call__(self, sample: Sample) -> Scores:
        return against_shuffles(
            sample,
            lambda word: self.measure(sample.vectors(word, self.reading)),
            self.keeps_breadth,
        )


def against_shuffles(
    sample: Sample,
    measure: Callable[[str], Callable[[Splits], Figures]],
    keeps_breadth: bool = False,
) -> Scores:
    """What shuffled periods would score is taken off: sampling noise, and the word's breadth."""
    words, latest = list(sample.rows), lru_cache(maxsize=1)(measure)
    sizes = [rows.stop - rows.start for rows in sample.rows.values()]
    found = shuffle_test(lambda n, splits: latest(words[n])(splits), sizes, sample.options.seed)
    is_net = sample.options.less_chance and not keeps_breadth
    return Scores(found.scores - found.by_chance * is_net, found.p_values)


def means(vectors: Vectors, splits: Splits) -> tuple[Vectors, Vectors]:
    """Of the earlier half and of the later, a row for each split."""
    later = splits.astype(np.float32) @ vectors / (len(vectors) // 2)
    return 2 * vectors.mean(axis=0) - later, later
