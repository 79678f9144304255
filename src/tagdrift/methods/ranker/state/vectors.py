"""Vectors at a byte a dimension, and their cosines. These are within about 0.001 of the exact."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tagdrift.methods.ranker.compiled import (
    Floats,
    Places,
    enter,
    floats,
    kernel,
    leaderboard,
    places,
)
from tagdrift.search.growing import extended

Codes = NDArray[np.int8]

FAR = -9.0  # the similarity of padding
_WORTH_WIDENING = 8  # so many queries repay a matrix product for turning the posts into floats


@dataclass(frozen=True)
class Quantised:
    codes: Codes
    scales: Floats  # which bring each row to unit length

    @classmethod
    def of(cls, vectors: NDArray[np.floating]) -> Self:
        wide = floats(vectors)
        return cls(*_quantised(wide, wide.view(np.int32)))

    def __add__(self, later: Self) -> Self:
        return type(self)(extended(self.codes, later.codes), extended(self.scales, later.scales))

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> Self:
        return type(self)(self.codes[rows], self.scales[rows])

    def unit(self, rows: slice | NDArray[np.integer] = slice(None)) -> Floats:
        return self.codes[rows] * self.scales[rows, None]

    def products(self, others: Self) -> Floats:
        """Every cosine. Sums of whole numbers are exact, so none depends on its batch."""
        if len(self.scales) < _WORTH_WIDENING:
            found = _dots(self.codes, others.codes)
        else:
            found = floats(self.codes) @ floats(others.codes).T
        _scale(found, self.scales, others.scales)
        return found

    def cosines(self, queries: Self, rows: Places, posts: Places) -> Floats:
        """Of each query that `rows` names with the posts in that row of `posts`."""
        return _cosines(self.codes, self.scales, queries.codes, queries.scales, rows, posts)

    def scan(self, queries: Self, starts: Places, ends: Places) -> Floats:
        """Of each query with the posts from its start to its end, newest first."""
        width = max(1, (ends - starts).max())
        found = np.full((len(ends), width), FAR, np.float32)
        blocks = ends // max(width // 2, 128)  # queries far apart share few posts
        for block in np.unique(blocks):
            rows = places(np.flatnonzero(blocks == block))
            first = starts[rows].min()
            products = queries[rows].products(self[first : ends[rows].max()])
            _reversed_runs(products, rows, starts - first, ends - first, found)
        return found


def highest(scores: Floats, count: int) -> Places:
    """The columns of each row's highest scores, and -1 in place of padding."""
    columns, best = leaderboard(len(scores), count, FAR / 2)
    _highest(scores, columns, best)
    return columns


@kernel
def _quantised(vectors: Floats, bits: Places) -> tuple[Codes, Floats]:
    codes, scales = np.empty(vectors.shape, np.int8), np.empty(len(vectors), np.float32)
    for row in range(len(vectors)):
        widest = np.int32(0)  # whole numbers are compared many at a time, and floats are not
        for at in range(vectors.shape[1]):
            widest = max(widest, np.int32(bits[row, at] & 0x7FFF_FFFF))
        factor = np.float32(127 / (np.int32(widest).view(np.float32) + 1e-30))
        for at in range(vectors.shape[1]):
            codes[row, at] = np.int32(np.rint(vectors[row, at] * factor))
        scales[row] = 1 / np.sqrt(_dot(codes, row, codes, row) + 1e-9)
    return codes, scales


@kernel
def _dot(left: Codes, row: int | np.int64, right: Codes, other: int | np.int64) -> np.int32:
    total = np.int32(0)
    for at in range(left.shape[1]):
        total = np.int32(total + np.int32(left[row, at]) * np.int32(right[other, at]))
    return total


@kernel
def _dots(left: Codes, right: Codes) -> Floats:
    found = np.empty((len(left), len(right)), np.float32)
    for other in range(len(right)):
        for row in range(len(left)):
            found[row, other] = _dot(left, row, right, other)
    return found


@kernel
def _cosines(
    codes: Codes, scales: Floats, queries: Codes, sizes: Floats, rows: Places, posts: Places
) -> Floats:
    found = np.empty(posts.shape, np.float32)
    for row in range(len(posts)):
        query = np.int64(rows[row])
        for column in range(posts.shape[1]):
            post = np.int64(posts[row, column])
            found[row, column] = FAR
            if post >= 0:
                product = np.float32(_dot(queries, query, codes, post))
                found[row, column] = product * sizes[query] * scales[post]
    return found


@kernel
def _scale(products: Floats, of_rows: Floats, of_columns: Floats) -> None:
    for row in range(len(of_rows)):
        line, scale = products[row], of_rows[row]
        for column in range(len(of_columns)):
            line[column] = line[column] * scale * of_columns[column]


@kernel
def _reversed_runs(
    products: Floats, rows: Places, starts: Places, ends: Places, found: Floats
) -> None:
    for at in range(len(rows)):
        run, line = products[at, starts[rows[at]] : ends[rows[at]]], found[rows[at]]
        for column in range(len(run)):
            line[column] = run[np.uint64(len(run) - 1 - column)]


@kernel
def _highest(scores: Floats, columns: Places, best: Floats) -> None:
    for row in range(len(scores)):
        least = best[row, -1]
        for column in range(scores.shape[1]):
            if scores[row, column] > least:
                enter(columns, best, row, column, scores[row, column])
                least = best[row, -1]
