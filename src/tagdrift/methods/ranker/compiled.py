"""What the ranker's compiled loops share.

Numba compiles a loop anew for each type of argument, so arrays keep to the types named here.
NumPy's annotations lose track of them in arithmetic, so mypy is not told.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagdrift.kernels import kernel as kernel

Floats = NDArray[Any]  # float32
Days = NDArray[Any]  # float64, since 1970: the whole part is the day in UTC
Places = NDArray[Any]  # int32 numbers of posts, uses or hashtags, where -1 pads a row
Keys = NDArray[Any]  # int64
Flags = NDArray[np.bool_]


def places(values: Any) -> Places:
    return _typed(values, np.int32)


def floats(values: Any) -> Floats:
    return _typed(values, np.float32)


def keys_of(values: Any) -> Keys:
    return _typed(values, np.int64)


def _typed(values: Any, kind: type[np.number]) -> NDArray[Any]:
    """Contiguous and writable. `np.require` takes ten times as long to see that it is."""
    array = np.asarray(values, kind, order="C")
    return array if array.flags.writeable else array.copy()


def starts_of(lengths: Any) -> Places:
    """Where each run of such a length starts, and then where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int32)
    np.add.accumulate(np.asarray(lengths, np.int32), out=starts[1:])
    return starts


def run_numbers(starts: Places) -> Places:
    """For each item of the runs, the run that it is in."""
    return np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))


def leaderboard(rows: int, size: int, floor: float = 0) -> tuple[Places, Floats]:
    """For `enter`: the best items of each row, best first, and their scores."""
    return np.full((rows, size), -1, np.int32), np.full((rows, size), floor, np.float32)


@kernel
def enter(items: Places, scores: Floats, row: int, item: int | np.int64, score: float) -> None:
    """Call it if `score` beats the row's last. Of equals, the one that came first stays ahead."""
    place = scores.shape[1] - 1
    while place and scores[row, place - 1] < score:
        items[row, place], scores[row, place] = items[row, place - 1], scores[row, place - 1]
        place -= 1
    items[row, place], scores[row, place] = item, score
