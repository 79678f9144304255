"""The report of timelines: when each word moved, its path, and posts from before and after."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from tagdrift.reports.files import HtmlReport
from tagdrift.reports.pages import render
from tagdrift.research.change.evidence import quotes_table
from tagdrift.research.change.figures import Stop, path_figure, steps_figure
from tagdrift.research.change.paths import Timeline
from tagdrift.weeks import Week

_ENTRIES = pl.Schema(
    {"word": pl.String, "period": pl.String, "first_day": pl.Date, "last_day": pl.Date}
    | {"uses": pl.Int64, "step": pl.Float64, "x": pl.Float64, "y": pl.Float64}
    | {"neighbours": pl.String, "moved_most": pl.Boolean, "beyond_chance": pl.Boolean}
)


@dataclass(frozen=True)
class CalendarPeriod:
    weeks: Sequence[Week]

    @property
    def first(self) -> date:
        return self.weeks[0].start.date()

    @property
    def last(self) -> date:
        return self.weeks[-1].end.date() - timedelta(1)

    def __str__(self) -> str:
        first, last = self.first, self.last
        year = f" {first.year}" * (first.year != last.year)
        month = f" {first:%b}" * bool(year or first.month != last.month)
        return f"{first.day}{month}{year}{' – ' if month else '–'}{last.day} {last:%b %Y}"


def timeline_report(periods: Sequence[CalendarPeriod], timelines: Sequence[Timeline]) -> HtmlReport:
    followed, figures = [timeline for timeline in timelines if timeline.moved_most], {}
    for number, timeline in enumerate(followed, start=1):
        stops = [
            Stop(period.first, period.last, entry.uses, entry.step, entry.point, entry.neighbours)
            for entry in timeline.entries
            for period in [periods[entry.period]]
        ]
        drawn = timeline.word, stops, timeline.entries.index(timeline.moved_most)
        figures[f"steps-{number}"] = steps_figure(*drawn, periods[0].first, periods[-1].last)
        figures[f"path-{number}"] = path_figure(*drawn)
    page = render(
        "tagdrift.research",
        "timeline.html",
        periods=periods,
        whole=CalendarPeriod([periods[0].weeks[0], periods[-1].weeks[-1]]),
        followed=followed,
        too_rare=[timeline.word for timeline in timelines if not timeline.moved_most],
        figures=figures,
    )
    quotes = [
        (timeline.word, side.name, quote)
        for timeline in followed
        for side in timeline.sides
        for quote in side.quotes
    ]
    entries = pl.concat(_entries(periods, timeline) for timeline in timelines)
    return HtmlReport(page, {"timelines": entries, "quotes": quotes_table(quotes)}, figures)


def _entries(periods: Sequence[CalendarPeriod], timeline: Timeline) -> pl.DataFrame:
    """A word that is used too little has one row, which is otherwise empty."""
    rows = [
        {
            "word": timeline.word,
            "period": period.weeks[0],
            "first_day": period.first,
            "last_day": period.last,
            "uses": entry.uses,
            "step": None if entry is timeline.entries[0] else entry.step,
            "x": entry.point[0],
            "y": entry.point[1],
            "neighbours": ", ".join(entry.neighbours),
            "moved_most": entry is timeline.moved_most,
            "beyond_chance": timeline.is_beyond_chance,
        }
        for entry in timeline.entries
        for period in [periods[entry.period]]
    ]
    return pl.DataFrame(rows or [{"word": timeline.word}], _ENTRIES)
