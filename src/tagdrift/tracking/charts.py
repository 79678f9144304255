"""Two kinds of chart for MLflow."""

from collections.abc import Mapping, Sequence
from itertools import cycle

from tagdrift.reports.svg import LETTER, Canvas, Point, round_numbers

SHARE = "{:.1%}"

_STRONG, _FAINT = "#1f6fb2", "#b4c3d1"
_LINES = _STRONG, "#e69f00", "#009e73", "#cc79a7", "#000000"
_LONGEST_LABEL = 28


def bar_chart(
    title: str, labels: Sequence[str], series: Mapping[str, Sequence[float]], form: str
) -> str:
    """A row for each label, with a bar for each series. `form` writes a value."""
    left, right, top, row = 180, 554, 54, 11 + 12 * len(series)
    bottom, thickness = top + row * len(labels), 0.8 * row / len(series)
    limit = 1.12 * max(max(values) for values in series.values()) or 1
    scale, canvas, key = (right - left) / limit, Canvas(576, bottom + 29), left
    canvas.title(title, left)
    for number, (name, values) in enumerate(series.items()):
        colour = _FAINT if number else _STRONG
        canvas.draw("rect", x=key, y=40.5, width=20, height=7, fill=colour)
        canvas.text(name, key + 28, 44)
        key += 48 + LETTER * len(name)
        for place, value in enumerate(values):
            y, length = top + row * (place + 0.1) + number * thickness, value * scale
            canvas.draw("rect", x=left, y=y, width=length, height=thickness, fill=colour)
            x, middle = left + length + 3, y + thickness / 2
            canvas.text(form.format(value), x, middle, style="font-size: 8px")
    ticks = [
        (left + value * scale, f"{100 * value:g}%" if form == SHARE else f"{value:,g}")
        for value in round_numbers(limit)
    ]
    short = (text[:_LONGEST_LABEL] + ("…" if text[_LONGEST_LABEL:] else "") for text in labels)
    rows = [(top + row * (place + 0.5), text) for place, text in enumerate(short)]
    canvas.axes((left, bottom), (right, top), ticks, rows)
    return canvas.svg()


def reliability_diagram(title: str, bins: Mapping[str, Sequence[tuple[float, float, int]]]) -> str:
    """For each method, bins of suggestions: their mean score, the share used, and their number."""
    left, right, top, bottom = 60, 415, 40, 352
    canvas = Canvas(432, 396)

    def at(score: float, used: float) -> Point:
        return left + score * (right - left), bottom - used * (bottom - top)

    def curve(number: int, name: str, points: list[Point], colour: str, dashes: str) -> None:
        y = top + 12 + 15 * number
        for path in (points, [(left + 10, y), (left + 30, y)]):
            canvas.line(*path, colour=colour, width=1.5, stroke_dasharray=dashes)
        canvas.text(name, left + 38, y)

    canvas.title(title, left)
    curve(0, "perfect", [at(0, 0), at(1, 1)], _FAINT, dashes="5 3")
    for number, ((method, rows), colour) in enumerate(zip(bins.items(), cycle(_LINES)), start=1):
        points = [at(score, used) for score, used, _ in rows]
        curve(number, method, points, colour, dashes="none")
        for (x, y), (*_, count) in zip(points, rows, strict=True):
            canvas.draw("circle", cx=x, cy=y, r=0.5 + 0.9 * count**0.25, fill=colour, opacity=0.6)
    shares = round_numbers(1)
    xs = [(at(share, 0)[0], f"{share:.1f}") for share in shares]
    ys = [(at(0, share)[1], f"{share:.0%}") for share in shares]
    canvas.axes(at(0, 0), at(1, 1), xs, ys)
    x, y = at(0.5, 0.5)
    canvas.text("Score (a larger dot stands for more suggestions)", x, bottom + 28, "middle")
    canvas.text("Share of those hashtags that were used", -y, 14, "middle", transform="rotate(-90)")
    return canvas.svg()
