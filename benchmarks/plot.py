"""One picture of the results: the lead over each peer, and where the week's time goes."""

from pathlib import Path
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Picture

from benchmarks.results import Figure, Result

AHEAD, BEHIND = "#2a6f97", "#c8553d"


def draw(results: dict[str, Result], path: Path) -> None:
    compared = [figure for result in results.values() for figure in result.figures if figure.lead]
    picture = Picture(figsize=(12, 2 + 0.42 * max(len(compared), 6)), layout="constrained")
    leads, stages = picture.subplots(1, 2, width_ratios=(3, 2))
    for axes in (leads, stages):
        axes.spines[["top", "right"]].set_visible(False)
        axes.invert_yaxis()
        axes.margins(x=0.15)
    _leads(leads, compared)
    if week := results.get("week"):
        _stages(stages, week)
    leads.set_visible(bool(compared))
    stages.set_visible(bool(week))
    picture.savefig(path, dpi=110)


def _leads(axes: Axes, figures: list[Figure]) -> None:
    leads = [figure.lead or 1 for figure in figures]
    bars = axes.barh(
        [fill(figure.work, 46) for figure in figures],
        [lead - 1 for lead in leads],
        left=1,
        color=[AHEAD if lead >= 1 else BEHIND for lead in leads],
    )
    axes.bar_label(bars, [f"{lead:.1f}×" for lead in leads], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", title="Beside its peers", xlabel="Times as fast, or as small")
    axes.set_xlim(min([1, *leads]) / 2, max([1, *leads]) * 2.5)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")


def _stages(axes: Axes, week: Result) -> None:
    *stages, whole = week.figures
    names = [fill(stage.work.replace("`", ""), 24) for stage in stages]
    bars = axes.barh(names, [stage.ours for stage in stages], color=AHEAD)
    axes.bar_label(bars, fmt="{:.1f} s", padding=3)
    axes.set(title=fill(week.title, 32), xlabel=f"Seconds, of {whole.ours:.0f} in all")
