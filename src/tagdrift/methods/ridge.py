"""Ridge regression from sparse features to many sparse labels, by conjugate gradients."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Sparse = Any  # a CSR array; SciPy has no annotations
Block = NDArray[np.float32]  # a column for each of `_WIDTH` labels
Columns = tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.float32]]  # of X, as in CSC

_WIDTH = 128  # labels solved together, so that each cell of X is read once for all of them
_MOST_STEPS = 2_000  # a penalty of 1 takes about 15


def ridge(features: Sparse, labels: Sparse, penalty: float, smallest_weight: float) -> Sparse:
    """The weights that matter of X'(XX' + penalty I)^-1 Y: examples are far fewer than features.

    The error in a label's weights, all taken together, is under half of `smallest_weight`.
    """
    by_feature, by_label = features.tocsc(), labels.T.tocsr()
    starts, rows = (part.astype(np.uint32) for part in (by_feature.indptr, by_feature.indices))
    columns = starts, rows, by_feature.data
    # A residual r puts the weights out by at most |r| / (2 sqrt(penalty)).
    tolerance = np.float32(penalty * smallest_weight**2)

    def solve(chosen: NDArray[np.intp]) -> tuple[NDArray[Any], ...]:
        targets = np.zeros((features.shape[0], _WIDTH), np.float32)
        uses = by_label[chosen].tocoo()
        targets[uses.col, uses.row] = uses.data
        dual = _solve(columns, targets, np.float32(penalty), tolerance)
        weights, places = _weights(columns, dual, np.float32(smallest_weight))
        return weights, places // _WIDTH, chosen[places % _WIDTH]

    # Common labels take more steps, and a block takes as many as its slowest.
    order = np.argsort(-np.diff(by_label.indptr), kind="stable")
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:
        blocks = pool.map(solve, np.split(order, range(_WIDTH, len(order), _WIDTH)))
        values, *cells = map(np.concatenate, zip(*blocks, strict=True))
    shape = features.shape[1], labels.shape[1]
    return sparse.csr_array((values, tuple(part.astype(np.int32) for part in cells)), shape)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _solve(columns: Columns, residual: Block, penalty: np.float32, tolerance: np.float32) -> Block:
    """(XX' + penalty I)^-1 residual. Each label stops by itself, so none depends on another."""
    examples = len(residual)
    dual, direction = np.zeros_like(residual), residual.copy()
    product, step = np.empty_like(residual), np.empty(_WIDTH, np.float32)
    error = _dots(residual, residual)
    for _ in range(_MOST_STEPS):
        if error.max() <= tolerance:
            break
        _multiply(columns, penalty, direction, product)
        curvature = _dots(direction, product)
        for label in range(_WIDTH):
            step[label] = error[label] / curvature[label] if error[label] > tolerance else 0
        for row in range(examples):
            for label in range(_WIDTH):
                dual[row, label] += step[label] * direction[row, label]
                residual[row, label] -= step[label] * product[row, label]
        before, error = error, _dots(residual, residual)
        for label in range(_WIDTH):
            step[label] = error[label] / before[label] if error[label] > tolerance else 0
        for row in range(examples):
            for label in range(_WIDTH):
                direction[row, label] = residual[row, label] + step[label] * direction[row, label]
    return dual


@numba.njit(cache=True, nogil=True, fastmath=True)
def _weights(columns: Columns, dual: Block, smallest: np.float32) -> tuple[Block, NDArray[np.intp]]:
    """The cells of X' dual that are not too small, and their flat places."""
    features, projected, kept = len(columns[0]) - 1, np.empty(_WIDTH, np.float32), 0
    weights, places = np.empty(features * _WIDTH, np.float32), np.empty(features * _WIDTH, np.intp)
    for feature in range(features):
        _project(columns, feature, dual, projected)
        for label in range(_WIDTH):
            if abs(projected[label]) >= smallest:
                weights[kept], places[kept] = projected[label], feature * _WIDTH + label
                kept += 1
    return weights[:kept].copy(), places[:kept].copy()


@numba.njit(nogil=True, fastmath=True)
def _multiply(columns: Columns, penalty: np.float32, block: Block, product: Block) -> None:
    """(XX' + penalty I) block, a feature at a time, as XX' is dense."""
    starts, rows, values = columns
    for row in range(len(block)):
        for label in range(_WIDTH):
            product[row, label] = penalty * block[row, label]
    projected = np.empty(_WIDTH, np.float32)
    for feature in range(len(starts) - 1):
        _project(columns, feature, block, projected)
        for cell in range(starts[feature], starts[feature + 1]):
            row, value = rows[cell], values[cell]
            for label in range(_WIDTH):
                product[row, label] += value * projected[label]


@numba.njit(inline="always")
def _project(columns: Columns, feature: int, block: Block, projected: Block) -> None:
    """One row of X' block."""
    starts, rows, values = columns
    for label in range(_WIDTH):
        projected[label] = 0
    for cell in range(starts[feature], starts[feature + 1]):
        row, value = rows[cell], values[cell]
        for label in range(_WIDTH):
            projected[label] += value * block[row, label]


@numba.njit(nogil=True, fastmath=True)
def _dots(first: Block, second: Block) -> Block:
    dots = np.zeros(_WIDTH, np.float32)
    for row in range(len(first)):
        for label in range(_WIDTH):
            dots[label] += first[row, label] * second[row, label]
    return dots
