"""The study's protocol: buckets of training and test weeks, and the paper's three settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from tagdrift.weeks import Week


class Setting(StrEnum):
    NON_TEMPORAL = "NT"  # a bucket predicts posts held out of its own training weeks
    STATIC = "Tw/oA"  # the first bucket predicts every test week
    ADAPTED = "Tw/A"  # each bucket predicts the test weeks that follow it


@dataclass(frozen=True)
class Bucket:
    number: int  # from 1
    train: tuple[Week, ...]
    test: tuple[Week, ...]

    def settings_of(self, week: Week | None) -> list[Setting]:
        """Those in which this bucket predicts `week`, or with None its held-out posts."""
        applies = {
            Setting.NON_TEMPORAL: week is None,
            Setting.STATIC: week is not None and self.number == 1,
            Setting.ADAPTED: week in self.test,
        }
        return [setting for setting in Setting if applies[setting]]


def buckets_of(weeks: Sequence[Week], train: int, test: int) -> list[Bucket]:
    """Consecutive buckets. Weeks at the end that do not fill one are left out."""
    size = train + test
    runs = (weeks[start : start + size] for start in range(0, len(weeks) - size + 1, size))
    return [Bucket(n, tuple(run[:train]), tuple(run[train:])) for n, run in enumerate(runs, 1)]


def spread(buckets: Sequence[Bucket], count: int | None) -> list[Bucket]:
    """`count` of them, evenly from the first to the last. The first is what Tw/oA needs."""
    if count is None or count >= len(buckets):
        return list(buckets)
    return [buckets[place * (len(buckets) - 1) // max(count - 1, 1)] for place in range(count)]
