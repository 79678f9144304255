"""A week's plots."""

from collections.abc import Mapping, Sequence

from tagdrift.evaluation.options import CUTOFFS
from tagdrift.methods.registry import METHODS
from tagdrift.pipeline.stages.trends import HashtagChange, LoggedTrend
from tagdrift.tracking.charts import SHARE, bar_chart, reliability_diagram
from tagdrift.tracking.records import WeekRecord
from tagdrift.trends.distances import SIGNIFICANT
from tagdrift.trends.kinds import UP
from tagdrift.weeks import Week

_PLOTTED = 15


def week_plots(record: WeekRecord) -> dict[str, str]:
    """By artifact path."""
    week, trends, figures = record.week, record.trends, {}
    if record.scores:
        figures["recall-by-method"] = _recall_by_method(week, record.scores)
    if record.calibration:
        title = f"{week}: are scores chances?"
        figures["calibration"] = reliability_diagram(title, record.calibration)
    if trends:
        figures["hashtag-turnover"] = _hashtag_turnover(week, trends.turnover)
    if trends and (risen := [row for row in trends.rows if row.kind in UP]):
        figures["rising-hashtags"] = _rising_hashtags(week, risen[:_PLOTTED])
    if trends and (moved := [row for row in trends.changes if row.status == "scored"]):
        figures["moved-hashtags"] = _moved_hashtags(week, moved)
    return {f"plots/{name}.svg": svg for name, svg in figures.items()}


def _recall_by_method(week: Week, scores: Mapping[str, Mapping[str, float]]) -> str:
    series = {
        f"recall@{k}": [metrics[f"recall_at_{k}"] for metrics in scores.values()]
        for k in reversed(CUTOFFS)
    }
    labels = [
        f"{name} (other protocol)" if METHODS[name].sees_own_week else name for name in scores
    ]
    return bar_chart(f"{week}: recall by method", labels, series, SHARE)


def _hashtag_turnover(week: Week, turnover: Mapping[str, int]) -> str:
    labels = ["new this week", "used in both weeks", "gone this week"]
    counts = [turnover["new"], turnover["continuing"], turnover["gone"]]
    title = f"{week}: hashtags against the week before"
    return bar_chart(title, labels, {"distinct hashtags": counts}, "{:,.0f}")


def _rising_hashtags(week: Week, risen: Sequence[LoggedTrend]) -> str:
    labels = [f"#{row.hashtag}" for row in risen]
    series: dict[str, Sequence[float]] = {
        "authors this week": [row.authors for row in risen],
        "expected from the weeks before": [row.expected or 0 for row in risen],
    }
    return bar_chart(f"{week}: rising hashtags", labels, series, "{:,.0f}")


def _moved_hashtags(week: Week, moved: Sequence[HashtagChange]) -> str:
    labels = [f"{'* ' * ((row.p_value or 1) < SIGNIFICANT)}#{row.word}" for row in moved]
    distances = [max(0, row.score or 0) for row in moved]
    series = {"distance from the weeks before (* is beyond chance)": distances}
    return bar_chart(f"{week}: hashtags whose posts moved", labels, series, "{:.2f}")
