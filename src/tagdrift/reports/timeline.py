"""The report of `change timeline`. It names any word of the posts, so it stays out of MLflow."""

from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.colors import to_hex

from tagdrift.change.bernoulli.timeline import Timeline
from tagdrift.reports.pages import render


def timeline_page(periods: Sequence[str], timelines: Sequence[Timeline]) -> str:
    shares = (number / (len(periods) - 1) for number in range(len(periods)))
    colours = [to_hex(colormaps["plasma"](0.85 * share)) for share in shares]
    return render("timeline.html", periods=periods, colours=colours, timelines=timelines)
