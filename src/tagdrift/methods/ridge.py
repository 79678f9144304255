"""Ridge regression from sparse features to many sparse labels, by conjugate gradients."""

# mypy: disable-error-code="untyped-decorator"

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tagdrift.search.threads import side_by_side

Sparse = Any  # a CSR array; SciPy has no annotations
Block = NDArray[np.float32]  # a column for each of `_WIDTH` labels
# A matrix's rows, or its columns: where each starts, and its cells' places and values.
Lines = tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.float32]]

_WIDTH = 128  # labels solved together, so that each cell of X is read once for all of them
_CACHE_LINE = 64
_MOST_STEPS = 2_000  # a penalty of 1 takes about 15


def ridge(features: Sparse, labels: Sparse, penalty: float, smallest_weight: float) -> Sparse:
    """The weights that matter of X'(XX' + penalty I)^-1 Y: examples are far fewer than features.

    The error in a label's weights, all taken together, is under half of `smallest_weight`.
    """
    columns, by_label = _lines(features.tocsc()), labels.T.tocsr()
    # A residual r puts the weights out by at most |r| / (2 sqrt(penalty)).
    tolerance = np.float32(penalty * smallest_weight**2)

    def solve(chosen: NDArray[np.intp]) -> tuple[NDArray[Any], ...]:
        uses, blocks = by_label[chosen].tocoo(), _zero_blocks(4, features.shape[0])
        dual, residual, direction, product = blocks
        residual[uses.col, uses.row] = direction[uses.col, uses.row] = uses.data
        _solve(columns, np.float32(penalty), tolerance, dual, residual, direction, product)
        weights, places = _weights(columns, dual, np.float32(smallest_weight))
        return weights, places // _WIDTH, chosen[places % _WIDTH]

    # Common labels take more steps, and a block takes as many as its slowest.
    order = np.argsort(-np.diff(by_label.indptr), kind="stable")
    blocks = side_by_side(solve, np.split(order, range(_WIDTH, len(order), _WIDTH)))
    values, *cells = map(np.concatenate, zip(*blocks, strict=True))
    shape = features.shape[1], labels.shape[1]
    return sparse.csr_array((values, tuple(part.astype(np.int32) for part in cells)), shape)


def predictions(features: Sparse, weights: Sparse) -> NDArray[np.float32]:
    """Their product. SciPy would make it sparse first, which takes several times as long."""
    product = np.zeros((features.shape[0], weights.shape[1]), np.float32)
    _add_product(_lines(features), _lines(weights), product)
    return product


def _lines(matrix: Sparse) -> Lines:
    """Unsigned, or Numba checks each index for being negative."""
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data


def _zero_blocks(count: int, examples: int) -> NDArray[np.float32]:
    """Their rows start on cache lines, which saves a fifth of the time."""
    size = count * examples * _WIDTH
    memory = np.zeros(size + _CACHE_LINE, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[start : start + size].reshape(count, examples, _WIDTH)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _solve(
    columns: Lines,
    penalty: np.float32,
    tolerance: np.float32,
    dual: Block,
    residual: Block,
    direction: Block,
    product: Block,
) -> None:
    """Adds (XX' + penalty I)^-1 residual to `dual`. Each label stops by itself."""
    examples, step = len(residual), np.empty(_WIDTH, np.float32)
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


@numba.njit(cache=True, nogil=True, fastmath=True)
def _weights(columns: Lines, dual: Block, smallest: np.float32) -> tuple[Block, NDArray[np.intp]]:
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
def _multiply(columns: Lines, penalty: np.float32, block: Block, product: Block) -> None:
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
def _project(columns: Lines, feature: int, block: Block, projected: Block) -> None:
    """One row of X' block."""
    starts, rows, values = columns
    for label in range(_WIDTH):
        projected[label] = 0
    first, end = np.intp(starts[feature]), np.intp(starts[feature + 1])
    rest = end - (end - first) % 4
    for cell in range(first, rest, 4):  # in fours, so that the sums are stored less often
        a, b, c, d = rows[cell], rows[cell + 1], rows[cell + 2], rows[cell + 3]
        x, y, z, w = values[cell], values[cell + 1], values[cell + 2], values[cell + 3]
        for label in range(_WIDTH):
            pair = x * block[a, label] + y * block[b, label]
            projected[label] += pair + z * block[c, label] + w * block[d, label]
    for cell in range(rest, end):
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


@numba.njit(cache=True, nogil=True)
def _add_product(left: Lines, right: Lines, product: NDArray[np.float32]) -> None:
    (starts, features, values), (weight_starts, labels, weights) = left, right
    for row in range(len(product)):
        for cell in range(starts[row], starts[row + 1]):
            feature, value = features[cell], values[cell]
            for place in range(weight_starts[feature], weight_starts[feature + 1]):
                product[row, labels[place]] += value * weights[place]
