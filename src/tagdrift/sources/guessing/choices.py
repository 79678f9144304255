"""Choosing among columns whose values fit a field."""

from collections.abc import Callable, Iterable
from typing import Any

from tagdrift.sources.guessing.sample import SampledColumn


def best(
    columns: Iterable[SampledColumn], rank: Callable[[SampledColumn], Any]
) -> list[SampledColumn]:
    """Those of the highest rank, less any that only repeats an earlier one."""
    ranked = [(rank(column), column) for column in columns]
    top = max((score for score, _ in ranked), default=None)
    tied = [column for score, column in ranked if score == top]
    return list({tuple(column.cells): column for column in reversed(tied)}.values())[::-1]
