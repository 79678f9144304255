"""What a feature group is, and the pairs of a query and a hashtag that it describes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagdrift.methods.ranker.compiled import Floats, Places, run_numbers
from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.tables import HashtagTable
from tagdrift.methods.ranker.features.texts import TextBatch

Features = dict[str, NDArray[np.number] | NDArray[np.bool_]]


class Pairs:
    """Each query's run of candidates. New hashtags have numbers past those of the known ones."""

    def __init__(self, batch: TextBatch, starts: Places, hashtags: Places) -> None:
        self.starts, self.hashtags, self.queries = starts, hashtags, run_numbers(starts)
        self.uses = batch.state.uses.of(hashtags, batch.cutoffs[self.queries])
        last = self.uses.last
        # A row for each of the running totals, as they stood at the hashtag's last use.
        self.totals = np.ascontiguousarray(batch.state.uses.totals[last].T) * (last >= 0)

    def values(self, table: HashtagTable) -> Floats:
        return table.at(self.starts, self.hashtags)

    def best(self, values: Floats) -> Floats:
        """For each pair, the highest of its query's."""
        counts = np.diff(self.starts)
        return np.maximum.reduceat(values, self.starts[:-1][counts > 0]).repeat(counts[counts > 0])

    def relative(self, values: Floats) -> Floats:
        return values / (self.best(values) + np.float32(1e-9))


@dataclass(frozen=True)
class Evidence:
    """What a group makes of a batch: hashtags to consider, and a way to describe any."""

    candidates: list[Places]  # each has a row for each query
    describe: Callable[[Pairs], Features]
    name_new: Callable[[int, int], str] | None = None  # by query and place


FeatureGroup = Callable[[QueryBatch], Evidence]
