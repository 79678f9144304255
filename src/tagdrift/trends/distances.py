"""Distances between vectors, and between two periods' means."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Splits = NDArray[np.bool_]  # a row for each way to divide the usages in half: True is later
Statistics = NDArray[np.float64]
Statistic = Callable[[Splits], Statistics]  # of one word, under any number of splits at once

Floats = TypeVar("Floats", Vectors, Statistics)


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
