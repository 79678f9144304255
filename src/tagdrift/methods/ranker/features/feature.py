"""A feature group is fitted on a history once, and then gives features for any batch of posts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.state import FeatureState
from tagdrift.methods.sparse import Floats, Sparse, cells, top_cells

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class FeatureColumn:
    """A number for any pair of a post and a hashtag, and the pairs that it makes candidates."""

    at: Callable[[Positions, Positions], Floats]
    candidates: tuple[Positions, Positions] | None = None


Features = dict[str, FeatureColumn]
Transform = Callable[[QueryBatch], Features]
FeatureGroup = Callable[[FeatureState], Transform]


def of_pair(table: Sparse, top: int = 0) -> FeatureColumn:
    """From a table of posts by hashtags, whose highest few in each row become candidates."""
    return FeatureColumn(partial(cells, table), top_cells(table, top) if top else None)


def of_hashtag(values: Floats) -> FeatureColumn:
    return FeatureColumn(lambda _, hashtag: values[hashtag])


def of_post(values: Floats) -> FeatureColumn:
    return FeatureColumn(lambda post, _: values[post])
