"""The figures of a ranking and of a timeline. Each fits a phone's width."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from math import ceil
from unicodedata import east_asian_width

import numpy as np

from tagdrift.reports.pages import day
from tagdrift.reports.svg import Canvas, Point, round_numbers
from tagdrift.trends.distances import Vectors

COLOURS = _BEFORE, _AFTER = "#0072b2", "#d55e00"
_FAINT, _GROUND = "#9aa5b1", "#f6f8fa"
_WIDTH, _HEIGHT = 300, 236
_SMALL, _BOLD = "font-size: 9px", "font-size: 9px; font-weight: bold"
_MOST_TICKS = 5


@dataclass(frozen=True)
class Stop:
    """A period on a word's path."""

    first: date
    last: date
    uses: int
    step: float
    point: Point
    neighbours: Sequence[str]


def project_to_plane(vectors: Vectors) -> Vectors:
    """The first two principal components. They ignore the periods, so a gap in them is real."""
    centred = vectors - vectors.mean(axis=0)
    variances, axes = np.linalg.eigh(centred @ centred.T)
    return axes[:, :-3:-1] * np.sqrt(variances[:-3:-1].clip(min=0))  # type: ignore[no-any-return]


def usages_figure(word: str, periods: Sequence[str], points: Sequence[Vectors]) -> str:
    """A dot for each usage, in its period's colour."""
    canvas = Canvas(150, 200)
    canvas.text(_within(word, 24), 0, 7, style=_BOLD)
    canvas.draw("rect", y=16, width=150, height=150, rx=4, fill=_GROUND)
    places, _ = _fitted(np.concatenate(points), (8, 24), (142, 158))
    for number, (name, colour) in enumerate(zip(periods, COLOURS, strict=True)):
        for x, y in np.split(places, [len(points[0])])[number]:
            canvas.draw("circle", cx=x, cy=y, r=2.2, fill=colour, opacity="0.55")
        canvas.draw("circle", cx=5, cy=178 + 13 * number, r=3, fill=colour)
        canvas.text(_within(name, 24), 13, 178 + 13 * number, style=_SMALL)
    return canvas.svg()


def steps_figure(word: str, stops: Sequence[Stop], moved: int, start: date, end: date) -> str:
    """Each period's step, above its uses, on the calendar from `start` to `end`."""
    canvas, left, right = Canvas(_WIDTH, _HEIGHT), 46, _WIDTH - 16

    def x(moment: date) -> float:
        return left + (right - left) * (moment - start).days / ((end - start).days + 1)

    def bars(
        title: str, values: Sequence[float], levels: Sequence[float], top: int, bottom: int
    ) -> None:
        limit = max(values) or 1
        canvas.text(title, 0, top - 15, style=_BOLD)
        for number, (stop, value) in enumerate(zip(stops, values, strict=True)):
            width = x(stop.last + timedelta(1)) - x(stop.first)
            height, colour = (bottom - top) * value / limit, _AFTER if number == moved else _FAINT
            shape = {"x": x(stop.first) + 0.1 * width, "y": bottom - height, "height": height}
            canvas.draw("rect", **shape, width=0.8 * width, fill=colour)
        ys = [(bottom - (bottom - top) * level / limit, f"{level:,g}") for level in levels]
        canvas.axes((left, bottom), (right, top), [(x(tick), "") for tick, _ in ticks], ys)

    ticks = list(_calendar_ticks(start, end))
    steps, uses = [max(stop.step, 0) for stop in stops], [stop.uses for stop in stops]
    bars(f"{_within(word, 24)}: steps", steps, round_numbers(max(steps) or 1), 22, 126)
    bars("Uses", uses, [0, max(uses)], 162, 204)
    for (tick, label), before in zip(ticks, [None, *ticks], strict=False):
        canvas.text(label, x(tick), 216, "middle", style=_SMALL)
        if not before or before[0].year != tick.year:
            canvas.text(str(tick.year), x(tick), 228, "middle", style=_SMALL)
    return canvas.svg()


def path_figure(word: str, stops: Sequence[Stop], moved: int) -> str:
    """Each label has a column of its own above the path, so none can cover another."""
    canvas, top, bottom = Canvas(_WIDTH, _HEIGHT), 58, 216
    canvas.text(f"{_within(word, 24)}: path", 0, 7, style=_BOLD)
    canvas.draw("rect", y=top, width=_WIDTH, height=bottom - top, rx=4, fill=_GROUND)
    points = np.array([stop.point for stop in stops])
    fitted, scale = _fitted(points, (16, top + 18), (_WIDTH - 16, bottom - 10))
    places: list[Point] = [(x, y) for x, y in fitted.tolist()]
    colours = [COLOURS[number >= moved] for number in range(len(stops))]
    labelled = sorted({0, moved, len(stops) - 1}, key=places.__getitem__)
    for column, number in enumerate(labelled):
        x, stop = 50 + 200 * column / (len(labelled) - 1), stops[number]
        canvas.line((x, top - 2), places[number], colour=_FAINT, width=0.5)
        canvas.text(day(stop.first), x, 24, "middle", style=_BOLD, fill=colours[number])
        for line, neighbour in enumerate(stop.neighbours[:2]):
            canvas.text(_within(neighbour, 15), x, 36 + 11 * line, "middle", style=_SMALL)
    for number, step in enumerate(pairwise(places), start=1):
        canvas.line(*step, colour=colours[number], width=4 if number == moved else 0.8)
    for (x, y), colour in zip(places, colours, strict=True):
        canvas.draw("circle", cx=x, cy=y, r=2.4, fill=colour, stroke=_GROUND, stroke_width=0.5)
    length = round_numbers(60 / scale)[-1]
    canvas.line((1, 224), (1, 228), (1 + length * scale, 228), (1 + length * scale, 224))
    canvas.text(f"a distance of {length:g}", 8 + length * scale, 227, style=_SMALL)
    return canvas.svg()


def _fitted(points: Vectors, corner: Point, opposite: Point) -> tuple[Vectors, float]:
    """In the middle of a box, with one scale for both directions; and that scale."""
    low, high, box = points.min(axis=0), points.max(axis=0), np.array([corner, opposite])
    scale = float((np.ptp(box, axis=0) / np.maximum(high - low, 1e-6)).min())
    return box.mean(axis=0) + scale * (points - (low + high) / 2), scale


def _calendar_ticks(start: date, end: date) -> Iterator[tuple[date, str]]:
    """Mondays, or over a longer time the starts of months."""
    days = [start + timedelta(number) for number in range((end - start).days + 1)]
    months = [moment for moment in days if moment.day == 1]
    ticks = months if len(months) > 2 else days[::7]
    for tick in ticks[:: ceil(len(ticks) / (_MOST_TICKS + 1))]:
        yield tick, f"{tick:%b}" if ticks is months else f"{tick.day} {tick:%b}"


def _within(words: str, letters: int) -> str:
    """Shortened to that width. A Chinese character takes two."""
    widths = np.cumsum([1 + (east_asian_width(letter) in "WF") for letter in words])
    fitting = int(widths.searchsorted(letters, "right"))
    return words if fitting == len(words) else f"{words[: fitting - 1]}…"
