"""Two kinds of chart, as SVG whose words stay text. Matplotlib takes 50 ms to draw each."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from xml.etree import ElementTree

SHARE = "{:.1%}"

_STRONG, _FAINT = "#1f6fb2", "#b4c3d1"
_LINES = _STRONG, "#e69f00", "#009e73", "#cc79a7", "#000000"
_LONGEST_LABEL = 28
_LETTER = 6  # points, as are all lengths: about the width of one

Point = tuple[float, float]


class _Canvas:
    def __init__(self, width: float, height: float) -> None:
        self._root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
        self._root.attrib |= {
            "width": f"{width:g}pt",
            "height": f"{height:g}pt",
            "viewBox": f"0 0 {width:g} {height:g}",
            "style": "font: 10px 'DejaVu Sans', Verdana, sans-serif",
        }
        self.draw("rect", width=width, height=height, fill="white")

    def draw(self, shape: str, **attributes: str | float) -> ElementTree.Element:
        written = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{value:.1f}"
            for name, value in attributes.items()
        }
        return ElementTree.SubElement(self._root, shape, written)

    def text(self, words: str, x: float, y: float, anchor: str = "start", **style: str) -> None:
        self.draw("text", x=x, y=y, dy="0.35em", text_anchor=anchor, **style).text = words

    def title(self, words: str, x: float) -> None:
        self.text(words, x, 16, style="font-size: 12px; font-weight: bold")

    def line(self, *points: Point, colour: str = "black", width: float = 0.8, **style: str) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.draw("polyline", points=path, fill="none", stroke=colour, stroke_width=width, **style)

    def axes(
        self,
        corner: Point,
        end: Point,
        xs: Iterable[tuple[float, str]],
        ys: Iterable[tuple[float, str]],
    ) -> None:
        """From the lower left `corner` to the upper right `end`, with ticks and their labels."""
        (left, bottom), (right, top) = corner, end
        self.line((left, top), corner, (right, bottom))
        for x, label in xs:
            self.line((x, bottom), (x, bottom + 3.5))
            self.text(label, x, bottom + 12, "middle")
        for y, label in ys:
            self.line((left - 3.5, y), (left, y))
            self.text(label, left - 7, y, "end")

    def svg(self) -> str:
        return ElementTree.tostring(self._root, "unicode")


def bar_chart(
    title: str, labels: Sequence[str], series: Mapping[str, Sequence[float]], form: str
) -> str:
    """A row for each label, with a bar for each series. `form` writes a value."""
    left, right, top, row = 180, 554, 54, 11 + 12 * len(series)
    bottom, thickness = top + row * len(labels), 0.8 * row / len(series)
    limit = 1.12 * max(max(values) for values in series.values()) or 1
    scale, canvas, key = (right - left) / limit, _Canvas(576, bottom + 29), left
    canvas.title(title, left)
    for number, (name, values) in enumerate(series.items()):
        colour = _FAINT if number else _STRONG
        canvas.draw("rect", x=key, y=40.5, width=20, height=7, fill=colour)
        canvas.text(name, key + 28, 44)
        key += 48 + _LETTER * len(name)
        for place, value in enumerate(values):
            y, length = top + row * (place + 0.1) + number * thickness, value * scale
            canvas.draw("rect", x=left, y=y, width=length, height=thickness, fill=colour)
            x, middle = left + length + 3, y + thickness / 2
            canvas.text(form.format(value), x, middle, style="font-size: 8px")
    ticks = [
        (left + value * scale, f"{100 * value:g}%" if form == SHARE else f"{value:,g}")
        for value in _round_numbers(limit)
    ]
    short = (text[:_LONGEST_LABEL] + ("…" if text[_LONGEST_LABEL:] else "") for text in labels)
    rows = [(top + row * (place + 0.5), text) for place, text in enumerate(short)]
    canvas.axes((left, bottom), (right, top), ticks, rows)
    return canvas.svg()


def reliability_diagram(title: str, bins: Mapping[str, Sequence[tuple[float, float, int]]]) -> str:
    """For each method, bins of suggestions: their mean score, the share used, and their number."""
    left, right, top, bottom = 60, 415, 40, 352
    canvas = _Canvas(432, 396)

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
    shares = _round_numbers(1)
    xs = [(at(share, 0)[0], f"{share:.1f}") for share in shares]
    ys = [(at(0, share)[1], f"{share:.0%}") for share in shares]
    canvas.axes(at(0, 0), at(1, 1), xs, ys)
    x, y = at(0.5, 0.5)
    canvas.text("Score (a larger dot stands for more suggestions)", x, bottom + 28, "middle")
    canvas.text("Share of those hashtags that were used", -y, 14, "middle", transform="rotate(-90)")
    return canvas.svg()


def _round_numbers(limit: float) -> list[float]:
    """From 0 up to `limit`, in at most seven steps."""
    unit = 10.0 ** math.floor(math.log10(limit) - 1)
    step = next(unit * size for size in (2, 5, 10, 20) if limit / (unit * size) < 8)
    return [step * number for number in range(int(limit / step + 1e-9) + 1)]
