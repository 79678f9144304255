"""The methods' colours, and a week's plots: SVG whose words stay text, for the browser's fonts."""

import io
import warnings
from collections.abc import Mapping, Sequence
from itertools import cycle

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from tagdrift.digests import text_hashes
from tagdrift.evaluation.buckets import Setting
from tagdrift.evaluation.options import CUTOFFS, YARDSTICK
from tagdrift.methods.options import KNN_DAILY
from tagdrift.pipeline.stages.trends import HashtagChange
from tagdrift.tracking.records import WeekRecord
from tagdrift.trends.distances import SIGNIFICANT
from tagdrift.weeks import Week

# Okabe and Ito's palette, which colour-blind readers can tell apart.
METHOD_COLOURS = {
    YARDSTICK: "#0072b2",
    "knn": "#d55e00",
    "knn_text": "#56b4e9",
    "knn_daily": "#000000",
    "linear": "#009e73",
    "classifier": "#e69f00",
    "seq2seq": "#cc79a7",
    "most_common": "#8a8f98",
}
_SPARE_COLOURS = "#332288", "#882255", "#999933", "#661100", "#aa4499"  # for other methods
_STRONG, _FAINT = "#1f6fb2", "#b4c3d1"
_LINES = _STRONG, "#e69f00", "#009e73"
_WIDTH = 8  # inches, as are the margins
_LEFT, _RIGHT, _TOP, _BOTTOM = 2.5, 0.3, 0.75, 0.4
_LONGEST_LABEL = 28
_SHARE = "{:.1%}"


def curve_colour(method: str, setting: Setting) -> str:
    """For MLflow, which has no dashes: the method's colour, paler in Tw/oA and darker in NT."""
    spare = _SPARE_COLOURS[text_hashes([method])[0] % len(_SPARE_COLOURS)]
    colour = np.array(to_rgb(METHOD_COLOURS.get(method, spare)))
    shades = dict(zip(Setting, (0.6 * colour, 0.45 * colour + 0.55, colour), strict=True))
    red, green, blue = shades[setting]
    return to_hex((red, green, blue))


def week_plots(record: WeekRecord) -> dict[str, str]:
    """By artifact path."""
    week, trends, figures = record.week, record.trends, {}
    if record.scores:
        figures["recall-by-method"] = _recall_by_method(week, record.scores)
    if record.calibration:
        figures["calibration"] = _calibration(week, record.calibration)
    if trends:
        figures["hashtag-turnover"] = _hashtag_turnover(week, trends.turnover)
    if trends and trends.rising:
        figures["rising-hashtags"] = _rising_hashtags(week, trends.rising)
    if trends and (moved := [row for row in trends.changes if row.status == "scored"]):
        figures["moved-hashtags"] = _moved_hashtags(week, moved)
    return {f"plots/{name}.svg": _svg(figure) for name, figure in figures.items()}


def _recall_by_method(week: Week, scores: Mapping[str, Mapping[str, float]]) -> Figure:
    series = {
        f"recall@{k}": [metrics[f"recall_at_{k}"] for metrics in scores.values()]
        for k in reversed(CUTOFFS)
    }
    labels = [f"{name} (other protocol)" if name == KNN_DAILY else name for name in scores]
    return _bars(f"{week}: recall by method", labels, series, _SHARE)


def _calibration(week: Week, bins: Mapping[str, Sequence[tuple[float, float, int]]]) -> Figure:
    """For each method, bins of suggestions: their mean score, the share used, and their number."""
    figure = Figure(figsize=(6, 5.5))
    axes: Axes = figure.add_axes((0.14, 0.11, 0.82, 0.79))
    axes.plot([0, 1], [0, 1], color=_FAINT, linestyle="--", label="perfect")
    for (method, rows), colour in zip(bins.items(), cycle(_LINES)):
        scores, used, counts = np.array(rows).T
        axes.plot(scores, used, color=colour, label=method)
        axes.scatter(scores, used, s=3 * np.sqrt(counts), color=colour, alpha=0.6, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), ylabel="Share of those hashtags that were used")
    axes.set_xlabel("Score (a larger dot stands for more suggestions)")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", frameon=False)
    axes.set_title(f"{week}: are scores chances?", loc="left", weight="bold")
    return figure


def _hashtag_turnover(week: Week, turnover: Mapping[str, int]) -> Figure:
    labels = ["new this week", "used in both weeks", "gone this week"]
    counts = [turnover["new"], turnover["continuing"], turnover["gone"]]
    title = f"{week}: hashtags against the week before"
    return _bars(title, labels, {"distinct hashtags": counts}, "{:,.0f}")


def _rising_hashtags(week: Week, rising: Sequence[tuple[str, float, float]]) -> Figure:
    hashtags, now, before = zip(*rising, strict=True)
    labels = [f"#{hashtag}" for hashtag in hashtags]
    series = {"share of this week's posts": now, "in the weeks before": before}
    return _bars(f"{week}: rising hashtags", labels, series, _SHARE)


def _moved_hashtags(week: Week, moved: Sequence[HashtagChange]) -> Figure:
    labels = [f"{'* ' * ((row.p_value or 1) < SIGNIFICANT)}#{row.word}" for row in moved]
    distances = [max(0, row.score or 0) for row in moved]
    series = {"distance from the weeks before (* is beyond chance)": distances}
    return _bars(f"{week}: hashtags whose posts moved", labels, series, "{:.2f}")


def _bars(
    title: str, labels: list[str], series: Mapping[str, Sequence[float]], form: str
) -> Figure:
    height = _TOP + _BOTTOM + len(labels) * (0.15 + 0.17 * len(series))
    figure = Figure(figsize=(_WIDTH, height))
    # Fixed margins: measuring the text for a tight layout takes longer than all the rest.
    box = (_LEFT / _WIDTH, _BOTTOM / height, 1 - (_LEFT + _RIGHT) / _WIDTH)
    axes: Axes = figure.add_axes((*box, 1 - (_TOP + _BOTTOM) / height))
    places, thickness = np.arange(len(labels)), 0.8 / len(series)
    for number, (name, values) in enumerate(series.items()):
        offset = (number - (len(series) - 1) / 2) * thickness
        colour = _FAINT if number else _STRONG
        bars = axes.barh(places + offset, values, thickness, label=name, color=colour)
        axes.bar_label(bars, fmt=form, padding=3, fontsize=8)
    short = [text[:_LONGEST_LABEL] + ("…" if text[_LONGEST_LABEL:] else "") for text in labels]
    axes.set_yticks(places, short, parse_math=False)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlim(0, 1.12 * max(max(values) for values in series.values()) or 1)
    if form == _SHARE:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderpad=0)
    figure.suptitle(title, x=_LEFT / _WIDTH, y=1 - 0.12 / height, ha="left", weight="bold")
    return figure


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()
