from datetime import date, timedelta
from itertools import combinations
from xml.etree import ElementTree

import pytest

from tagdrift.research.change.figures import Stop, path_figure, steps_figure

MONDAY = date(2020, 12, 21)


def boxes(svg):
    """Each label's text, left, right and height, with letters of a usual width."""
    labels = ElementTree.fromstring(svg).findall("{*}text")
    for label in filter(lambda label: label.text, labels):
        width = sum(9 if letter > "\u3000" else 6 for letter in label.text)
        share = {"start": 0, "middle": 0.5, "end": 1}[label.get("text-anchor")]
        left = float(label.get("x")) - share * width
        yield label.text, left, left + width, float(label.get("y"))


@pytest.mark.parametrize("weeks", [2, 5, 11, 14, 52, 520])
@pytest.mark.parametrize("spread", [0, 0.01])
def test_no_label_covers_another_however_close_the_dots(weeks, spread):
    firsts = [MONDAY + timedelta(weeks=number) for number in range(weeks)]
    stops = [
        Stop(first, first + timedelta(6), 9, spread, (spread * n, 0), ["long" * 9, "口罩" * 9])
        for n, first in enumerate(firsts)
    ]
    steps = steps_figure("<b>" * 20, stops, 1, MONDAY, stops[-1].last)
    for svg in (steps, path_figure("<b>" * 20, stops, 1)):
        labels = list(boxes(svg))
        assert all(0 <= left < right <= 300 for _, left, right, _ in labels)
        for one, other in combinations(labels, 2):
            assert one[2] <= other[1] or other[2] <= one[1] or abs(one[3] - other[3]) >= 10
    assert {"2020", "2021"} & {text for text, *_ in boxes(steps)}
