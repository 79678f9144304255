"""Operations on sparse matrices, for the ranker's features and the linear baseline."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Sparse = Any  # a CSR array; SciPy has no annotations
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]


def table(rows: Integers, columns: Integers, values: Any, shape: tuple[int, int]) -> Sparse:
    """Values in the same cell are added."""
    values = np.broadcast_to(np.asarray(values, dtype=np.float32), len(rows))
    return sparse.csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape)


def by_rows(lengths: Integers, columns: Integers, values: Any, width: int) -> Sparse:
    """From cells that are already grouped by row."""
    starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    data = np.full(len(columns), values, dtype=np.float32)
    return sparse.csr_array((data, columns.astype(np.int32), starts), (len(lengths), width))


def row_of_cells(source: Sparse) -> NDArray[np.intp]:
    return np.repeat(np.arange(source.shape[0]), np.diff(source.indptr))


def with_values(source: Sparse, values: Floats) -> Sparse:
    parts = values.astype(np.float32, copy=False), source.indices, source.indptr
    return sparse.csr_array(parts, source.shape)


def ones(source: Sparse) -> Sparse:
    return with_values(source, np.ones_like(source.data))


def above(least: float, source: Sparse) -> Sparse:
    found = with_values(source, source.data * (source.data > least)).copy()
    found.eliminate_zeros()
    return found


def cells(source: Sparse, rows: Integers, columns: Integers) -> Floats:
    """SciPy scans a whole row for each cell, so a table of long rows is spread out first."""
    is_crowded = source.nnz * len(rows) > source.shape[0] ** 2 * source.shape[1]
    return np.asarray((source.toarray() if is_crowded else source)[rows, columns])


def scaled_rows(source: Sparse, factors: Floats) -> Sparse:
    return with_values(source, source.data * np.repeat(factors, np.diff(source.indptr)))


def unit_rows(source: Sparse) -> Sparse:
    return scaled_rows(source, inverse(np.sqrt(with_values(source, source.data**2).sum(axis=1))))


def unit_tf_idf(weights: Floats, texts: Integers) -> Floats:
    """Each term's weight, scaled so that its text's vector has unit length."""
    return weights * inverse(np.sqrt(np.bincount(texts, weights**2)))[texts]


def inverse(values: Floats) -> Floats:
    """1 / x, and 0 where x is 0."""
    return np.divide(1, values, out=np.zeros(values.shape, np.float32), where=values > 1e-30)


def top_cells(source: Sparse, count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each row's `count` highest positive cells are. Ties go to the first column."""
    rows, lengths = row_of_cells(source), np.diff(source.indptr)
    # A positive float's bits are in its order, so one partition settles value and column at once.
    bits = source.data.clip(0).view(np.int32).astype(np.int64)
    keys = np.zeros((len(lengths), max(count, lengths.max(initial=0))), dtype=np.int64)
    keys[rows, np.arange(len(rows)) - source.indptr[rows]] = -(bits << 32) + source.indices
    keys.partition(count - 1, axis=1)
    row, place = np.nonzero(keys[:, :count] < 0)
    return row, keys[row, place] & 0xFFFFFFFF
