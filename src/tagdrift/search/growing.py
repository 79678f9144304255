"""Arrays that grow in place."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Item = TypeVar("Item", bound=np.generic)


def extended(column: NDArray[Item], more: ArrayLike) -> NDArray[Item]:
    """`column`, which is empty or came from here, and then `more`. Its buffer grows by halves."""
    more, buffer = np.asarray(more), column.base
    size = len(column) + len(more)
    if buffer is None or len(buffer) < size:
        buffer = np.empty((size + size // 2, *more.shape[1:]), column.dtype)
        buffer[: len(column)] = column.reshape(-1, *more.shape[1:])
    buffer[len(column) : size] = more
    return buffer[:size]
