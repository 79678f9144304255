"""Lengths, angles and projections of vectors."""

from typing import TypeVar

import numpy as np

from tagdrift.trends.sample import Vectors
from tagdrift.trends.significance import Figures

Floats = TypeVar("Floats", Vectors, Figures)


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    return scaled


def cosine_distance(first: Floats, second: Floats) -> Figures:
    """Row by row. As half a squared distance, which keeps its digits when it is small."""
    return np.square(unit(first) - unit(second)).sum(axis=-1, dtype=np.float64) / 2  # type: ignore[no-any-return]


def plane(vectors: Vectors) -> Vectors:
    """The first two principal components. They ignore the periods, so a gap in them is real."""
    centred = vectors - vectors.mean(axis=0)
    variances, axes = np.linalg.eigh(centred @ centred.T)
    points = axes[:, :-3:-1] * np.sqrt(variances[:-3:-1].clip(min=0))
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    return 0.5 + points / (2 * np.abs(points).max() or 1)  # type: ignore[no-any-return]
