"""A hashtag's authors over time."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

import polars as pl

from tagdrift.reports.svg import Canvas, round_numbers

STRONG, OTHER, _FAINT, _SOFT = "#0072b2", "#d55e00", "#b4c3d1", "#5b6573"

_TICKS = {"1d": "%-d %b", "1w": "%-d %b", "1mo": "%b %Y", "1y": "%Y"}
_MOST_TICKS = 4
_LONGEST_TITLE = 36


class Bar(NamedTuple):
    start: date
    authors: int
    is_marked: bool


class _Plot:
    """Time runs evenly, so a gap in the corpus shows as one."""

    def __init__(self, bars: Sequence[Bar], days: int, top: int, box: tuple[float, ...]) -> None:
        self.first, self.end, self._days = bars[0].start, bars[-1].start + timedelta(days), days
        self._left, self._right, self._top, self._bottom = box
        self._most = max(top, 1)

    def x(self, day: date) -> float:
        return self._left + (self._right - self._left) * (
            (day - self.first) / (self.end - self.first)
        )

    def y(self, authors: float) -> float:
        return self._bottom - (self._bottom - self._top) * authors / self._most

    def draw(self, canvas: Canvas, bars: Sequence[Bar], colour: str) -> None:
        room = self.x(self.first + timedelta(self._days)) - self._left
        width = 0.82 * room if room > 3 else max(room, 0.8)
        corners = ((self.x(bar.start), self.y(bar.authors)) for bar in bars if bar.authors)
        foot = self._bottom
        shapes = (f"M{x:.1f} {foot}V{y:.1f}h{width:.1f}V{foot}z" for x, y in corners)
        canvas.draw("path", d="".join(shapes), fill=colour)

    def draw_marked(self, canvas: Canvas, bars: Sequence[Bar]) -> None:
        for is_marked, colour in ((False, _FAINT), (True, STRONG)):
            self.draw(canvas, [bar for bar in bars if bar.is_marked == is_marked], colour)


def sparkline(bars: Sequence[Bar], days: int) -> str:
    canvas, plot = Canvas(120, 24), _Plot(bars, days, _peak(bars), (0, 120, 1, 23))
    canvas.line((0, 23.3), (120, 23.3), colour=_FAINT, width=0.6)
    plot.draw_marked(canvas, bars)
    return canvas.svg()


def history_chart(title: str, bars: Sequence[Bar], days: int) -> str:
    canvas, plot = _frame(bars, days, _peak(bars))
    canvas.text(_short(title), 0, 8, fill=_SOFT)
    plot.draw_marked(canvas, bars)
    return canvas.svg()


def pair_chart(series: Mapping[str, Sequence[Bar]], days: int) -> str:
    """Of two hashtags, by their names."""
    first, second = series.values()
    canvas, plot = _frame(first, days, _peak([*first, *second]))
    for (name, bars), colour, y in zip(series.items(), (OTHER, STRONG), (5, 16), strict=True):
        canvas.text(_short(name), 0, y, fill=colour)
        points = ((plot.x(bar.start + timedelta(days // 2)), plot.y(bar.authors)) for bar in bars)
        canvas.line(*points, colour=colour, width=1.5)
    return canvas.svg()


def _frame(bars: Sequence[Bar], days: int, peak: int) -> tuple[Canvas, _Plot]:
    left, right, top, bottom = 14 + 6.5 * len(f"{peak:,}"), 246, 28, 112
    canvas, plot = Canvas(270, 132), _Plot(bars, days, peak, (left, right, top, bottom))
    counts = [count for count in round_numbers(max(peak, 1)) if count == int(count)]
    ys = [(plot.y(count), f"{count:,.0f}") for count in counts[:: 1 + len(counts) // 5]]
    xs = [(plot.x(day), label) for day, label in _dates(plot.first, plot.end)]
    canvas.axes((left, bottom), (right, top), xs, ys)
    return canvas, plot


def _dates(first: date, end: date) -> list[tuple[date, str]]:
    """At the longest step that gives a few of them."""
    for step in reversed(_TICKS):
        days = pl.date_range(first, end, closed="left", eager=True)
        if len(days := days.filter(days.dt.truncate(step) == days)) >= 2:
            break
    days = days.gather_every(-(-len(days) // _MOST_TICKS))
    return list(zip(days, days.dt.strftime(_TICKS[step]), strict=True))


def _peak(bars: Sequence[Bar]) -> int:
    return max(bar.authors for bar in bars)


def _short(name: str) -> str:
    return name[:_LONGEST_TITLE] + "…" * (len(name) > _LONGEST_TITLE)
