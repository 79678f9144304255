"""The report's figures, as SVG. No hashtag is drawn in any."""

import io
import math
from calendar import month_abbr
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator
from numpy.typing import NDArray

from tagdrift.evaluation.buckets import Setting
from tagdrift.evaluation.options import HEADLINE, YARDSTICK
from tagdrift.research.study.report import tables
from tagdrift.research.study.report.results import Results
from tagdrift.tracking.colours import METHOD_COLOURS

NT, STATIC, ADAPTED = Setting
_INK, _RED = "#3b4350", "#d55e00"
_STYLE: dict[Any, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tagdrift",  # so that the same results give the same file
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#aab1bb",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    "lines.markersize": 4,
    "figure.constrained_layout.use": True,
}
_WIDTH = 9.4  # inches
_LEGEND_WIDTH = 130  # characters, a line's sample counting as six
_MOST_TICKS = 13


def figures_of(results: Results) -> dict[str, str]:
    """By section of the report. One that has nothing to show is left out."""
    drawings = {
        "year": _year,
        "grid": _grid,
        "overlap": _overlap,
        "novelty": _novelty,
        "ranking": _ranking,
        "deletion": _deletion,
        "cost": _cost,
    }
    with matplotlib.rc_context(_STYLE):
        return {name: _svg(found) for name, draw in drawings.items() if (found := draw(results))}


def _year(results: Results) -> Figure:
    figure, (temporal, held_out) = _subplots(4.2, widths=(2, 1), sharey=True)
    numbers = [bucket.number for bucket in results.buckets]
    for method in results.distinct_methods:
        colour = METHOD_COLOURS[method]
        _weekly(temporal, results, colour, method=method, setting=ADAPTED)
        _weekly(temporal, results, colour, dashed=True, method=method, setting=STATIC)
        rows = results.rows(method=method, setting=NT)
        values = _with_gaps(numbers, rows["bucket"], rows[HEADLINE])
        held_out.plot(numbers, values, "o-", color=colour, label=method)
    temporal.set(title="With and without adaptation", ylabel="Recall@5, %", ylim=(0, None))
    held_out.set(title="Non-temporal", xlabel="Bucket")
    held_out.set_xticks(numbers[:: math.ceil(len(numbers) / _MOST_TICKS)])
    lines = [
        Line2D([], [], color=_INK, marker="o", ls="-", label=ADAPTED),
        Line2D([], [], color=_INK, marker="o", ls="--", mfc="white", label=STATIC),
    ]
    _legend(figure, [*held_out.get_lines(), *lines])
    return figure


def _grid(results: Results) -> Figure | None:
    methods = [method for method in tables.grid_methods(results) if method != "most_common"]
    if not methods:
        return None
    grids = [_values(tables.grid(results, method).rows) for method in methods]
    weeks, rows = results.test_weeks, math.ceil(len(methods) / 2)
    trained = _short([bucket.train[0] for bucket in results.buckets])
    figure = Figure(figsize=(_WIDTH, 4 * rows))
    for place, (method, values) in enumerate(zip(methods, grids, strict=True), 1):
        axes = figure.add_subplot(rows, min(len(methods), 2), place)
        _heatmap(axes, values, trained, _short(weeks), (0, float(np.nanmax(grids))))
        axes.set(title=method, xlabel="Test week", ylabel="Bucket, by its first week")
        for row, bucket in enumerate(results.buckets):
            left, right = weeks.index(bucket.test[0]), weeks.index(bucket.test[-1]) + 1
            box = [left, right, right, left, left], [row, row, row + 1, row + 1, row]
            axes.plot(*box, color=_RED, lw=1.2, clip_on=False)
    return figure


def _overlap(results: Results) -> Figure | None:
    corpus = results.corpus
    if len(corpus.months) < 2:
        return None
    figure, (pairs, by_lag) = _subplots(4.2, widths=(3, 2))
    others = np.where(np.eye(len(corpus.months)), np.nan, 100 * corpus.overlap)
    months = _short([f"{month[:5]}{month_abbr[int(month[5:])]}" for month in corpus.months])
    _heatmap(pairs, others, months, months, (0.8 * np.nanmin(others), np.nanmax(others)))
    pairs.set(title="Shared hashtags, %", ylabel="Hashtags of", xlabel="Also used in")
    lags = list(corpus.overlap_after)
    by_lag.plot(lags, [100 * share for share in corpus.overlap_after.values()], "o-", color=_INK)
    by_lag.set(title="Already in use n months before, %", xlabel="n")
    by_lag.set_ylim(0, 1.1 * by_lag.get_ylim()[1])
    by_lag.set_xticks(lags[:: math.ceil(len(lags) / _MOST_TICKS)])
    return figure


def _novelty(results: Results) -> Figure:
    figure, (recall, share) = _subplots(3.5, widths=(3, 2))
    ours = METHOD_COLOURS[YARDSTICK]
    for kind, setting in (("old", ADAPTED), ("new", ADAPTED), ("old", STATIC)):
        label, colour = f"{kind.title()} hashtags, {setting}", _RED if kind == "new" else ours
        metric, dashed = f"{HEADLINE}_{kind}", setting is STATIC
        _weekly(recall, results, colour, label, dashed, metric, method=YARDSTICK, setting=setting)
    _weekly(share, results, _INK, metric="new_share", method=YARDSTICK, setting=ADAPTED)
    recall.set(title=f"Recall@5 of {YARDSTICK}, %", ylim=(0, None))
    share.set(title="New among a post's hashtags, %", ylim=(0, 102))
    _legend(figure, recall.get_lines())
    return figure


def _ranking(results: Results) -> Figure | None:
    table = tables.ranking(results)
    if not table.rows:
        return None
    sizes = results.rows("ranking")["neighbours"].unique().sort().to_list()
    figure, axes = _subplots(3)
    styles = [("o-", METHOD_COLOURS[YARDSTICK]), ("s-", _RED), ("x:", _INK)]
    for row, values, (line, colour) in zip(table.rows, _values(table.rows), styles, strict=False):
        axes.plot(sizes, values, line, color=colour, label=row[0], ms=5)
    axes.set(xscale="log", xlabel="K", ylabel="Recall@5 in Tw/A, %")
    axes.set_xticks(sizes, map(str, sizes))
    axes.xaxis.set_minor_locator(NullLocator())
    _legend(figure, axes.get_lines())
    return figure


def _deletion(results: Results) -> Figure:
    figure, both = _subplots(3.6, widths=(1, 1))
    shares = results.rows("deletion")["deleted"].unique().sort()
    shades = matplotlib.colormaps["RdPu"](np.linspace(0.35, 0.9, len(shares)))
    compared = results.panels[0].methods
    rival = [method for method in ("classifier", "linear") if method in compared][:1]
    for axes, setting in zip(both, tables.TEMPORAL, strict=True):
        for share, shade in zip(shares, shades, strict=True):
            wanted: dict[str, Any] = {"part": "deletion", "deleted": share, "setting": setting}
            _weekly(axes, results, shade, f"{100 * share:g}% deleted", **wanted)
        for method in (YARDSTICK, *rival):
            colour = METHOD_COLOURS[method]
            label, dashed = f"{method}, whole", method in rival
            _weekly(axes, results, colour, label, dashed, method=method, setting=setting)
        axes.set(title=setting, ylabel="Recall@5, %", ylim=(0, None))
    _legend(figure, axes.get_lines())
    return figure


def _cost(results: Results) -> Figure:
    figure, axes = _subplots(3.2)
    for method, device, seconds, recall in tables.cost(results).rows:
        is_known = isinstance(seconds, float) and isinstance(recall, float)
        if is_known and method in results.distinct_methods:
            label, colour = f"{method} ({device})", METHOD_COLOURS[str(method)]
            marker = "o" if device == "CPU" else "D"
            point = np.array([seconds, recall])
            axes.plot(*point, marker, ms=9, color=colour, label=label, clip_on=False)
    axes.set(xscale="log", xlabel="Seconds to update with a bucket", ylabel="Recall@5 in Tw/A, %")
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    _legend(figure, axes.get_lines())
    return figure


def _subplots(height: float, widths: Sequence[int] = (1,), **shared: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(_WIDTH, height))
    return figure, figure.subplots(1, len(widths), width_ratios=widths, **shared)


def _weekly(
    axes: Axes,
    results: Results,
    colour: object,
    label: str | None = None,
    dashed: bool = False,
    metric: str = HEADLINE,
    **wanted: object,
) -> None:
    weeks = results.test_weeks
    rows = results.scores.filter(**{"part": "methods", **wanted}).drop_nulls(metric)
    values = _with_gaps(weeks, rows["test_week"], rows[metric])
    line, face = ("o--", "white") if dashed else ("o-", colour)
    axes.plot(values, line, color=colour, markerfacecolor=face, label=label)
    step = math.ceil(len(weeks) / _MOST_TICKS)
    axes.set_xticks(range(0, len(weeks), step), _short(weeks)[::step], fontsize=8)
    axes.set_xlabel("Test week")


def _with_gaps(places: Sequence[object], scored: pl.Series, shares: pl.Series) -> list[float]:
    """In percent. A line breaks where a method was not run, and so suggests no score there."""
    found = dict(zip(scored, shares, strict=True))
    return [100 * found.get(place, math.nan) for place in places]


def _heatmap(
    axes: Axes,
    values: NDArray[np.float64],
    rows: Sequence[str],
    columns: Sequence[str],
    limits: tuple[float, float],
) -> None:
    shade = Normalize(limits[0], limits[1] or 1)
    axes.grid(visible=False)
    axes.pcolormesh(values, cmap="Blues", norm=shade, edgecolors="white", lw=0.5)
    for axis, labels in ((axes.xaxis, columns), (axes.yaxis, rows)):
        step = math.ceil(len(labels) / _MOST_TICKS)
        axis.set_ticks(np.arange(0, len(labels), step) + 0.5, labels[::step], fontsize=7.5)
    axes.tick_params(length=0)
    axes.set(xlim=(0, len(columns)), ylim=(len(rows), 0), frame_on=False)
    if len(columns) <= _MOST_TICKS:
        for row, column in np.argwhere(~np.isnan(values)):
            value = values[row, column]
            ink = "white" if shade(value) > 0.58 else "black"
            style = {"ha": "center", "va": "center", "size": 8, "color": ink, "in_layout": False}
            axes.text(column + 0.5, row + 0.5, f"{value:.0f}", style)


def _legend(figure: Figure, lines: Sequence[Line2D]) -> None:
    if lines:
        rows = math.ceil(sum(len(str(line.get_label())) + 6 for line in lines) / _LEGEND_WIDTH)
        columns = math.ceil(len(lines) / rows)
        figure.legend(handles=lines, loc="outside lower center", ncols=columns, columnspacing=1.4)


def _values(rows: Sequence[Sequence[object]]) -> NDArray[np.float64]:
    return np.array([row[1:] for row in rows], dtype=np.float64)


def _short(periods: Sequence[str]) -> list[str]:
    """Weeks or months: without the year where all share it, else with it on a line of its own."""
    if len({period[:4] for period in periods}) == 1:
        return [period[5:] for period in periods]
    return [f"{period[5:]}\n{period[:4]}" for period in periods]


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()
