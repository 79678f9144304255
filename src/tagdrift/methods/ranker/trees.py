"""LightGBM's trees, evaluated for many candidates at a time (QuickScorer, Lucchese et al. 2015).

Each split that sends a candidate right rules out the leaves to its left. The candidate's leaf is
then the first that is left. That takes no branch, so a CPU does sixteen candidates at once.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tagdrift.methods.ranker.compiled import Floats, Places, floats, kernel, places, starts_of
from tagdrift.methods.ranker.shap import Doubles, TreeShap

MOST_LEAVES = 31
_AT_ONCE = 1_024

Masks = NDArray[np.int32]


class Trees:
    def __init__(self, model: str) -> None:
        """From LightGBM's text format, for trees with numeric splits and no missing values."""
        self._model = model
        header, *blocks = _blocks(model)
        self.feature_names = header["feature_names"]
        self._leaves = np.zeros((len(blocks), MOST_LEAVES + 1), np.float32)
        masks = []
        for leaves, tree in zip(self._leaves, blocks, strict=True):
            order, ruled_out = _layout(
                *(list(map(int, tree[side])) for side in ("left_child", "right_child"))
            )
            leaves[: len(order)] = np.array(tree["leaf_value"], float)[order]
            masks += ruled_out
        self._masks = ~places(masks)
        self._starts = starts_of([len(tree["threshold"]) for tree in blocks])
        self._features = places([int(value) for tree in blocks for value in tree["split_feature"]])
        exact = np.array([value for tree in blocks for value in tree["threshold"]], float)
        near = exact.astype(np.float32)
        self._thresholds = floats(np.where(near > exact, np.nextafter(near, -np.inf), near))

    def log_odds(self, features: Floats) -> Floats:
        """Of each column of `features`."""
        return _sum_of_leaves(
            features, self._starts, self._features, self._thresholds, self._masks, self._leaves
        )

    def contributions(self, features: Floats) -> Doubles:
        return self._shap.contributions(features)

    @cached_property
    def _shap(self) -> TreeShap:
        return TreeShap(_blocks(self._model)[1:])


def _blocks(model: str) -> list[dict[str, list[str]]]:
    return list(map(_fields, model.split("\nend of trees")[0].split("\nTree=")))


def _fields(block: str) -> dict[str, list[str]]:
    lines = (line.partition("=") for line in block.splitlines())
    return {name: values.split() for name, _, values in lines}


def _layout(left: list[int], right: list[int]) -> tuple[list[int], list[int]]:
    """The leaves from left to right, and for each split a bit for each leaf to its left."""
    order: list[int] = []
    masks = [0] * len(left)

    def visit(node: int) -> None:
        if node < 0:
            order.append(~node)
            return
        first = len(order)
        visit(left[node])
        masks[node] = (1 << len(order)) - (1 << first)
        visit(right[node])

    visit(0 if left else -1)
    return order, masks


@kernel
def _sum_of_leaves(
    columns: Floats,
    starts: Places,
    features: Places,
    thresholds: Floats,
    masks: Masks,
    leaves: Floats,
) -> Floats:
    sums, left = np.zeros(columns.shape[1], np.float32), np.empty(_AT_ONCE, np.int32)
    for first in range(0, len(sums), _AT_ONCE):
        block = sums[first : first + _AT_ONCE]
        for tree in range(len(leaves)):
            for at in range(len(block)):
                left[at] = -1
            for split in range(starts[tree], starts[tree + 1]):
                values, threshold, mask = (
                    columns[features[split], first:],
                    thresholds[split],
                    masks[split],
                )
                for at in range(len(block)):
                    left[at] &= mask if values[at] > threshold else np.int32(-1)
            for at in range(len(block)):
                lowest = np.float32(np.int32(left[at] & -left[at])).view(np.int32)
                block[at] += leaves[tree, (lowest >> 23) - 127 & 31]  # its exponent is its place
    return sums
