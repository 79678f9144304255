"""Which column says when a post was written."""

import re
from datetime import timedelta

import polars as pl

from tagdrift.sources.dates import to_utc
from tagdrift.sources.guessing import hints
from tagdrift.sources.guessing.choices import best
from tagdrift.sources.guessing.sample import MOST, SampledColumn, TableSample
from tagdrift.sources.normalize import text_column

_UNIX = re.compile(r"^1\d{9}(\d{3})?([.,]\d+)?$|^[34]\d{4}[.,]\d{3,}$")  # or a spreadsheet's
_ANY_NUMBER = re.compile(r"^(1\d{9}(\d{3}){0,3}|20\d\d[01]\d[0-3]\d(\d{6})?|[34]\d{4})([.,]\d+)?$")
_HAS_CLOCK = re.compile(r"\d:\d\d|^\d{10}|t\d{4}|^\d{5}[.,]\d*[1-9]", re.IGNORECASE)
_MIDNIGHT = re.compile(r"[ T]0?0:00(:00(\.0+)?)?(Z|\+00:?00)?$")
_CLOCK = re.compile(r"^\d\d?:\d\d(:\d\d)?( ?[AaPp][Mm])?( ?[A-Z]{3,4})?$")
_HAS_ZONE = re.compile(r"^\d{10}|(Z|[A-Z]{3}|[+-]\d\d:?\d\d)( \d{4})?$")


def time_columns(
    sample: TableSample, usual: SampledColumn | None, has_clock: bool
) -> list[SampledColumn]:
    """The plausible ones. A usual name holds, unless it is a scrape's time or a bare date."""
    if usual and _has_times(usual):
        if not has_clock and (posted := _earlier_postings(sample, usual)):
            return _one_if_alike(best(posted, _rank))
        if has_clock or _is_full(usual):
            return [usual]
        full = [column for column in _candidates(sample) if _is_full(column) and _is_own(column)]
        same_day = (column for column in full if _agree(usual, column, timedelta(hours=38)))
        return best(same_day, _rank)[:1] or [usual]
    found = best(_candidates(sample), _rank)
    # A usual one may have a form that is read, and was not recognised.
    if usual and (not found or not _is_own(found[0]) or _moments(usual, False).count()):
        return [usual]
    return _one_if_alike(found)


def _earlier_postings(sample: TableSample, usual: SampledColumn) -> list[SampledColumn]:
    """Those that are named for posting and precede it, as a post precedes its collection."""
    return [
        column
        for column in sample
        if column is not usual
        and column.is_called(hints.ONLY_POSTED)
        and _has_times(column)
        and _is_filled(column)
        and not _are_alike(usual, column)
        and any(_precedes(column, usual, is_day_first) for is_day_first in (False, True))
    ]


def _precedes(one: SampledColumn, other: SampledColumn, is_day_first: bool) -> bool:
    is_earlier = (_moments(one, is_day_first) < _moments(other, is_day_first)).drop_nulls()
    return is_earlier.sum() >= MOST * len(is_earlier) > 0


def _are_alike(one: SampledColumn, other: SampledColumn) -> bool:
    if _is_full(one) and _is_full(other):
        return _agree(one, other, timedelta(hours=14), by_a_zone=True)
    return _agree(one, other, timedelta(hours=38))


def _one_if_alike(found: list[SampledColumn]) -> list[SampledColumn]:
    """Columns that differ only by their zones or their spelling are one reading."""
    if all(_agree(found[0], other, timedelta(hours=14), True) for other in found[1:]):
        return best(found, lambda column: column.share(_HAS_ZONE) >= MOST)[:1]
    return found


def clock_column(sample: TableSample, date: SampledColumn) -> SampledColumn | None:
    """The time of day, where it stands apart from the date. A video's length looks the same."""
    if not date.first or _is_full(date):
        return None
    place = sample.names.index(date.name)
    beside = sample.names[max(place - 1, 0) : place + 2]
    clocks = (
        column
        for column in sample
        if (column.name in beside or column.is_called(hints.TIME))
        and not re.search("duration|length|watch", column.words)
        and _is_own(column)
        and is_clock(column)
    )
    return next(clocks, None)


def is_clock(column: SampledColumn) -> bool:
    return column.share(_CLOCK) >= MOST


def _has_times(column: SampledColumn) -> bool:
    return column.has_dates or (column.is_called(hints.TIME) and column.share(_ANY_NUMBER) >= MOST)


def _candidates(sample: TableSample) -> list[SampledColumn]:
    """Any id may pass for Unix time, so a number needs a name for it while there is a date."""
    columns = [column for column in sample if not column.is_called(hints.ID)]
    found = list(filter(_has_times, columns))
    return found or [column for column in columns if column.share(_UNIX) >= MOST]


def _is_own(column: SampledColumn) -> bool:
    return not any(map(column.is_called, (hints.PERSON, hints.OF_ANOTHER_POST, hints.NOT_POSTED)))


def _is_full(column: SampledColumn) -> bool:
    return column.share(lambda cell: _HAS_CLOCK.search(cell) and not _MIDNIGHT.search(cell)) > 0


def _is_filled(column: SampledColumn) -> bool:
    return sum(map(bool, column.cells)) >= MOST * len(column.cells)


def _rank(column: SampledColumn) -> tuple[bool, ...]:
    return _is_own(column), _is_filled(column), column.is_called(hints.POSTED), _is_full(column)


def _moments(column: SampledColumn, is_day_first: bool) -> pl.Series:
    cells = text_column([cell or None for cell in column.cells[:50]])
    return to_utc(cells, "UTC", lambda: is_day_first)


def _agree(
    one: SampledColumn, other: SampledColumn, within: timedelta, by_a_zone: bool = False
) -> bool:
    for is_day_first in (False, True):
        gaps = (_moments(one, is_day_first) - _moments(other, is_day_first)).drop_nulls().abs()
        is_near = gaps <= within
        if by_a_zone:
            is_near &= (gaps.dt.total_seconds() + 60) % 900 <= 120
        if len(gaps) and is_near.sum() >= MOST * len(gaps):
            return True
    return False
