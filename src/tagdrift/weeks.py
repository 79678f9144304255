"""ISO weeks in UTC, written `2021-W08`."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, Self

from tagdrift.errors import UsageError

FORMAT = "%G-W%V"
MAX_RANGE = 5_000
_WEEK = "([12][0-9]{3})-?[Ww]([0-9]{1,2})"
_DATE = "([12][0-9]{3})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})"
_EITHER = f"({_WEEK}|{_DATE})"
RANGE_PATTERN = rf"{_EITHER}(\s*\.\.\s*{_EITHER})?"  # for forms, which cannot call `parse_weeks`


class Week(str):
    """A week is its own name, so it sorts, prints and serialises as text."""

    __slots__ = ()

    def __new__(cls, name: str) -> Self:
        return super().__new__(cls, _standard_name(name))

    @classmethod
    def of(cls, moment: datetime) -> Self:
        return cls(moment.astimezone(UTC).strftime(FORMAT))

    @property
    def year(self) -> int:
        return int(self[:4])

    @property
    def start(self) -> datetime:
        return datetime.fromisocalendar(self.year, int(self[6:]), 1).replace(tzinfo=UTC)

    @property
    def end(self) -> datetime:
        """The first instant that is no longer in the week."""
        return self.start + timedelta(weeks=1)

    @property
    def has_ended(self) -> bool:
        return self.end <= datetime.now(UTC)

    def shifted(self, weeks: int) -> Self:
        return self.of(self.start + timedelta(weeks=weeks))

    def weeks_since(self, earlier: "Week") -> int:
        return (self.start - earlier.start).days // 7

    def through(self, last: "Week") -> list[Self]:
        return [self.shifted(offset) for offset in range(last.weeks_since(self) + 1)]

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(cls, handler(str))


@lru_cache(maxsize=MAX_RANGE)  # manifests name their whole windows, and are read often
def _standard_name(name: str) -> str:
    spelled = re.fullmatch(_WEEK, name.strip())
    if not spelled:
        raise UsageError(
            f"{name[:40]!r} is not a week.",
            "Write one as 2021-W08 or as a date in it, 2021-02-22, "
            "or a range as 2021-W01..2021-W48.",
        )
    year, number = map(int, spelled.groups())
    last = datetime(year, 12, 28, tzinfo=UTC).isocalendar().week
    if not 1 <= number <= last:
        raise UsageError(f"{year} has no week {number}.", f"Its weeks are W01 to W{last}.")
    return f"{year}-W{number:02}"


def _week_of(name: str) -> Week:
    """Of a week's name, or of a date in it."""
    if not (dated := re.fullmatch(_DATE, name.strip())):
        return Week(name)
    year, month, day = map(int, dated.groups())
    try:
        return Week.of(datetime(year, month, day, tzinfo=UTC))
    except ValueError:
        raise UsageError(
            f"There is no date {dated[0]}.", "Write the year, the month and the day: 2021-02-22."
        ) from None


def looks_like_weeks(text: str) -> bool:
    """As against a file's name. It may still name a week that there is not."""
    first = text.partition("..")[0].strip()
    is_date = re.fullmatch(_DATE, first) and not Path(text).exists()
    return bool(is_date or re.fullmatch(_WEEK, first))


def parse_weeks(weeks: str) -> list[Week]:
    """The weeks of `2021-W08` or `2021-W01..2021-W48`, both ends included. A date is its week."""
    start, dots, stop = weeks.partition("..")
    first, last = _week_of(start), _week_of(stop if dots else start)
    if last < first:
        raise UsageError(f"{first}..{last} ends before it starts.", f"Write {last}..{first}.")
    if last.weeks_since(first) >= MAX_RANGE:
        raise UsageError(f"{first}..{last} is over {MAX_RANGE:,} weeks.", "Name a shorter range.")
    return first.through(last)


def span(weeks: list[Week]) -> str:
    """The range that covers `weeks`, as `parse_weeks` reads it."""
    first, last = min(weeks), max(weeks)
    return first if first == last else f"{first}..{last}"


def spans(weeks: list[Week]) -> str:
    """Each run of consecutive weeks as a range, with commas between."""
    runs = groupby(enumerate(sorted(weeks)), key=lambda pair: pair[1].shifted(-pair[0]))
    return ", ".join(span([week for _, week in run]) for _, run in runs)
