"""The hashtags whose use departs from their own past. No period is judged by a later one."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.trends.counting import FEWEST_AUTHORS, CountTable
from tagdrift.trends.kinds import FOUND, KIND
from tagdrift.trends.limits import DAYS_IN, MEMORY_WEEKS, USUAL_DAYS, By
from tagdrift.trends.popularity import AUTHORS_TO_NAME
from tagdrift.trends.surprise import FOLD, SURPRISING, Numbers, log_likelihood, surprise

_PAUSE_DAYS = 14
# A rise is also judged from where it began, or its own start would pass for the usual.
_LONGEST_RISE: dict[By, int] = {"week": 4, "day": 7}
_LEAST_OF_PEAK: dict[By, float] = {"week": 1, "day": 0.5}  # or a rise is over. Days are noisy.
_FEWEST_TO_FALL = 10

Places = NDArray[np.intp]
Flags = NDArray[np.bool_]


def changes_in_use(
    counts: pl.DataFrame, by: By, since: date, among: pl.Series | None = None
) -> pl.DataFrame:
    """Every kind but `moved`, in the periods that start on or after `since`."""
    if among is None:
        among = counts.filter(pl.col("posts") >= AUTHORS_TO_NAME)["hashtag"]
    hashtags = among.unique().sort()
    found = (
        pl.DataFrame({"hashtag": hashtags, "score": test.score, "expected": test.expected})
        .filter(holds)
        .with_columns(start=start, kind=pl.lit(kind, KIND))
        .select(FOUND.names())
        for start, kind, holds, test in _Detector(CountTable(counts, hashtags), by).tests(since)
        if holds.any()
    )
    return pl.concat([FOUND.to_frame(), *found])


def usual_from(sizes: pl.Series, by: By) -> Places:
    """For each period, the first that it is compared with. Stray posts do not use up the past."""
    totals, periods = _running(sizes.to_numpy()), np.arange(len(sizes))
    as_large = np.searchsorted(totals, totals[:-1] - sizes.to_numpy(), "right") - 1
    firsts: Places = np.minimum(periods - USUAL_DAYS // DAYS_IN[by], as_large)
    return firsts.clip(0)


class _Contrast(NamedTuple):
    """Of each hashtag, in some periods against the ones before."""

    later: Numbers
    earlier: Numbers
    expected: Numbers  # in the later periods, at the earlier share
    score: Numbers

    def is_rise(self) -> Flags:
        least = np.maximum(FOLD * self.expected, FEWEST_AUTHORS)
        return (self.score >= SURPRISING) & (self.later >= least)

    def is_fall(self) -> Flags:
        is_far = (self.earlier >= _FEWEST_TO_FALL) & (FOLD * self.later <= self.expected)
        return (self.score >= SURPRISING) & is_far


class _Series:
    """Running totals, from which any hashtag's count over any periods is one subtraction."""

    def __init__(self, counts: NDArray[np.int32], sizes: pl.Series) -> None:
        column = sizes.to_numpy()[:, None]
        self.shares = (counts / column).astype(np.float32)
        self._counts, self._sizes = _running(counts), _running(sizes.to_numpy())
        self._likelihoods = _running(log_likelihood(counts, column))
        self._shared = _running(counts >= AUTHORS_TO_NAME)
        self._hashtags = np.arange(counts.shape[1])

    def compare(self, first: Places | int, split: Places | int, end: int) -> _Contrast:
        """The periods from `split` up to `end`, against those from `first` up to `split`."""
        later, earlier = self._sum(self._counts, split, end), self._sum(self._counts, first, split)
        size = self._sizes[end] - self._sizes[split]
        size_before = self._sizes[split] - self._sizes[first]
        # One that comes and goes, as on Thursdays, has to go further. Its whole dispersion would
        # hide a large burst behind a small one, so the root is taken.
        fit = self._sum(self._likelihoods, first, split) - log_likelihood(earlier, size_before)
        dispersion = np.maximum(2 * fit / np.maximum(np.subtract(split, first) - 1, 1), 1)
        score = surprise(later, size, earlier, size_before) / dispersion**0.25
        return _Contrast(later, earlier, earlier * size / np.maximum(size_before, 1), score)

    def was_shared(self, first: Places | int, end: Places | int) -> Flags:
        """Whether several used it in one period. An account that posts daily counts each day."""
        return self._sum(self._shared, first, end) > 0

    def _sum(self, totals: Numbers, first: Places | int, end: Places | int) -> Numbers:
        sums: Numbers = totals[end, self._hashtags] - totals[first, self._hashtags]
        return sums


def _running(values: NDArray[np.generic]) -> Numbers:
    totals = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=totals[1:])
    return totals


class _Detector:
    """It goes through the periods that have posts, so a gap in the corpus is no one's silence."""

    def __init__(self, table: CountTable, by: By) -> None:
        self._table, self._authors = table, table.matrix("authors")
        self._by_authors = _Series(self._authors, table.periods["size"])
        self._firsts = usual_from(table.periods["size"], by)
        self._longest_rise, self._least_of_peak = _LONGEST_RISE[by], _LEAST_OF_PEAK[by]
        self._pause, self._usual, self._memory = (
            days // DAYS_IN[by] for days in (_PAUSE_DAYS, USUAL_DAYS, 7 * MEMORY_WEEKS)
        )
        # For each hashtag, the period after its last use, and its first since it last paused.
        self._silent_from, self._used_from = np.zeros((2, len(table.hashtags)), np.intp)

    @cached_property
    def _by_posts(self) -> _Series:
        return _Series(self._table.matrix("posts"), self._table.periods["posts"])

    def tests(self, since: date) -> Iterator[tuple[date, str, Flags, _Contrast]]:
        accounts = self._table.periods["accounts"].to_list()
        for now, start in enumerate(self._table.starts):
            has_paused = now - self._silent_from >= self._pause
            if now and start >= since:
                is_crowd = len({*chain(*accounts[self._firsts[now] : now + 1])}) >= FEWEST_AUTHORS
                series = self._by_authors if is_crowd else self._by_posts
                for test in chain(self._rises(series, now, has_paused), self._falls(series, now)):
                    yield start, *test
            is_used = self._authors[now] > 0
            self._used_from[is_used & (has_paused | (self._silent_from == 0))] = now
            self._silent_from[is_used] = now + 1

    def _rises(
        self, series: _Series, now: int, has_paused: Flags
    ) -> Iterator[tuple[str, Flags, _Contrast]]:
        first, share = self._firsts[now], series.shares[now]
        alone = series.compare(
            np.where(has_paused, self._silent_from.clip(first), first), now, now + 1
        )
        score = alone.score * alone.is_rise()
        is_high = alone.later >= np.maximum(FOLD * alone.expected, AUTHORS_TO_NAME)
        score *= share >= self._least_of_peak * series.shares[now - 1]
        for split in range(now - 1, max(0, now - self._longest_rise), -1):
            is_high &= share >= self._least_of_peak * series.shares[split]
            pooled = series.compare(self._firsts[split], split, now + 1)
            score = np.maximum(score, pooled.score * (is_high & pooled.is_rise()))
        is_known, test = self._silent_from > max(0, now - self._memory), alone._replace(score=score)
        yield "rising", (score > 0) & is_known & ~has_paused, test
        yield "new", (score > 0) & ~is_known, test
        yield "back", (score > 0) & is_known & has_paused, test

    def _falls(self, series: _Series, now: int) -> Iterator[tuple[str, Flags, _Contrast]]:
        first, share = self._used_from.clip(self._firsts[now]), series.shares[now]
        fall = series.compare(first, now, now + 1)
        is_lower = (share > 0) & (share < series.shares[now - 1])
        yield "falling", is_lower & fall.is_fall() & series.was_shared(first, now), fall
        # It is gone once, when its silence has become too long for chance.
        split = self._silent_from
        first = self._used_from.clip(self._firsts[split])
        silence, until_now = (series.compare(first, split, end) for end in (now + 1, now))
        is_gone = (share == 0) & silence.is_fall() & ~until_now.is_fall()
        is_gone &= series.was_shared(first, split) & (now - split < self._usual)
        yield "gone", is_gone, silence._replace(expected=silence.expected - until_now.expected)
