"""Candidate generation: the hashtags worth scoring for each post, with their features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import Queries
from tagdrift.methods.ranker.features import FEATURE_GROUPS
from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.state import FeatureState
from tagdrift.search.threads import side_by_side

Result = TypeVar("Result")

_POSTS_AT_ONCE = 256

FeatureMatrix = NDArray[np.float32]  # a row for each candidate, and a column for each feature


@dataclass(frozen=True)
class Candidates:
    pairs: pl.DataFrame  # query, hashtag
    features: FeatureMatrix
    feature_names: list[str]  # as group.feature


class FeatureExtractor:
    def __init__(self, state: FeatureState, groups: Sequence[str], neighbours: int) -> None:
        self._state, self._neighbours = state, neighbours
        transforms = side_by_side(lambda name: FEATURE_GROUPS[name](state), groups)
        self._transforms = dict(zip(groups, transforms, strict=True))

    def map_batches(self, queries: Queries, use: Callable[[Candidates], Result]) -> list[Result]:
        """What `use` makes of each batch, so that few batches' features are held at once."""
        firsts = range(0, len(queries), _POSTS_AT_ONCE)
        return side_by_side(lambda first: use(self._candidates(queries, first)), firsts)

    def _candidates(self, queries: Queries, first: int) -> Candidates:
        state = self._state
        batch = QueryBatch(state, queries[first : first + _POSTS_AT_ONCE], self._neighbours)
        features = {
            f"{group}.{name}": feature
            for group, transform in self._transforms.items()
            for name, feature in transform(batch).items()
        }
        proposed = np.hstack([found.candidates for found in features.values() if found.candidates])
        post, column = np.divmod(np.unique(proposed[0] * state.width + proposed[1]), state.width)
        matrix = np.empty((len(post), len(features)), dtype=np.float32)
        for place, feature in enumerate(features.values() if len(post) else ()):
            matrix[:, place] = feature.at(post, column)
        hashtags = state.names.gather(column.clip(max=len(state.names) - 1))
        if batch.new_hashtags:
            new = np.flatnonzero(column >= len(state.names))
            hashtags.scatter(new, [name for _, name in sorted(batch.new_hashtags.items())])
        pairs = pl.DataFrame({"query": (post + first).astype(np.uint32), "hashtag": hashtags})
        return Candidates(pairs, matrix, list(features))
