"""The shape of a piece of evidence: it studies a past once, then gives signals for any posts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tagdrift.methods.ranker.features.batch import Batch
from tagdrift.methods.ranker.features.state import Past
from tagdrift.methods.ranker.features.tables import Floats, Sparse, cells, leaders

Places = NDArray[np.intp]


@dataclass(frozen=True)
class Signal:
    """A number for any pair of a post and a hashtag, and the pairs that it puts forward."""

    at: Callable[[Places, Places], Floats]
    nominees: tuple[Places, Places] | None = None


Signals = dict[str, Signal]
Reader = Callable[[Batch], Signals]
Piece = Callable[[Past], Reader]


def of_pair(table: Sparse, nominates: int = 0) -> Signal:
    """From a table of posts by hashtags, whose highest few in each row become candidates."""
    return Signal(partial(cells, table), leaders(table, nominates) if nominates else None)


def of_hashtag(values: Floats) -> Signal:
    return Signal(lambda _, hashtag: values[hashtag])


def of_post(values: Floats) -> Signal:
    return Signal(lambda post, _: values[post])
