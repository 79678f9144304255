"""What LightGBM's `pred_contrib` gives (TreeSHAP, Lundberg et al. 2020), without LightGBM.

A leaf is reached under one condition on each feature of its path. If the feature is known, the
condition holds or not, and otherwise it holds for its share of the training rows. A feature's
Shapley value is then the integral of a polynomial, which Gauss-Legendre quadrature gives exactly.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import inf

import numpy as np
from numpy.typing import NDArray

from tagdrift.kernels import kernel
from tagdrift.methods.ranker.compiled import Floats, Places, floats, places, starts_of

Tree = Mapping[str, Sequence[str]]  # its fields in LightGBM's text format
Doubles = NDArray[np.float64]
_Conditions = dict[int, tuple[float, float, float]]  # feature -> above, at most, share of rows


class TreeShap:
    def __init__(self, trees: Sequence[Tree]) -> None:
        values, paths = zip(*(leaf for tree in trees for leaf in _leaves(tree)), strict=True)
        self._values, self._starts = np.array(values), starts_of(list(map(len, paths)))
        self._features = places([feature for path in paths for feature in path])
        self._conditions = np.array([held for path in paths for held in path.values()])
        points, weights = np.polynomial.legendre.leggauss(max(map(len, paths)) // 2 + 1)
        self._quadrature = (points + 1) / 2, weights / 2

    def contributions(self, features: Floats) -> Doubles:
        """A row for each column of `features`, with what each feature adds to its log-odds."""
        paths = self._starts, self._features, self._conditions.reshape(-1, 3)
        return _shapley_values(floats(features.T), self._values, *paths, *self._quadrature)


def _leaves(tree: Tree) -> Iterator[tuple[float, _Conditions]]:
    def rows(node: int) -> int:
        return int(tree["leaf_count"][~node] if node < 0 else tree["internal_count"][node])

    waiting: list[tuple[int, _Conditions]] = [(0 if tree["threshold"] else -1, {})]
    for node, path in waiting:
        if node < 0:
            yield float(tree["leaf_value"][~node]), path
            continue
        feature, threshold = int(tree["split_feature"][node]), float(tree["threshold"][node])
        low, high, share = path.get(feature, (-inf, inf, 1))
        sides = {"left": (low, min(high, threshold)), "right": (max(low, threshold), high)}
        for side, bounds in sides.items():
            child = int(tree[f"{side}_child"][node])
            waiting.append((child, path | {feature: (*bounds, share * rows(child) / rows(node))}))


@kernel
def _shapley_values(
    rows: Floats,
    values: Doubles,
    starts: Places,
    features: Places,
    conditions: Doubles,
    points: Doubles,
    weights: Doubles,
) -> Doubles:
    found, gains = np.zeros(rows.shape), np.empty(len(features))
    products = np.empty(len(points))
    for row in range(len(rows)):
        for leaf in range(len(values)):
            for point in range(len(points)):
                products[point] = values[leaf] * weights[point]
            for at in range(starts[leaf], starts[leaf + 1]):
                low, high, share = conditions[at, 0], conditions[at, 1], conditions[at, 2]
                gains[at] = (low < rows[row, features[at]] <= high) - share
                for point in range(len(points)):
                    products[point] *= share + gains[at] * points[point]
            for at in range(starts[leaf], starts[leaf + 1]):
                integral = 0.0
                for point in range(len(points)):
                    integral += products[point] / (conditions[at, 2] + gains[at] * points[point])
                found[row, features[at]] += gains[at] * integral
    return found
