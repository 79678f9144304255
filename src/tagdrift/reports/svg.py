"""Drawing a figure as SVG whose words stay text. Matplotlib takes 50 ms for each."""

import math
import re
from collections.abc import Iterable
from xml.etree import ElementTree

LETTER = 6  # points, as are all lengths: about the width of one

NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

Point = tuple[float, float]


class Canvas:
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
        return NOT_XML.sub("", ElementTree.tostring(self._root, "unicode"))


def round_numbers(limit: float) -> list[float]:
    """From 0 up to `limit`, in at most seven steps."""
    unit = 10.0 ** math.floor(math.log10(limit) - 1)
    step = next(unit * size for size in (2, 5, 10, 20) if limit / (unit * size) < 8)
    return [step * number for number in range(int(limit / step + 1e-9) + 1)]
