"""A workspace's experiments: what each holds, and how MLflow's UI is to show it."""

import json
from typing import NamedTuple

from tagdrift.evaluation.options import HEADLINE

NOTE = "mlflow.note.content"
TRAINING_PAGES = "workflowType=machine_learning"  # or a link opens among the pages for traces

_VIEW = "recall"
_CHART = f"viewStateShareKey={_VIEW}&compareRunsMode=CHART&{TRAINING_PAGES}"


class Kind(NamedTuple):
    key: str  # the tag that tells its runs apart
    description: str  # the UI shows one line of it
    has_curves: bool = False


KINDS = {
    "weeks": Kind("week", "A run for each week, with its counts, scores, timings and plots."),
    "curves": Kind("method", "Each method's scores, week by week.", has_curves=True),
    "models": Kind("model", "Trained baselines, encoders and adapted models, with their curves."),
    "study": Kind("curve", "The study's curves, by method and setting.", has_curves=True),
    "study-reports": Kind("report", "The study's findings, with its report among the artifacts."),
    "change": Kind("analysis", "Words and hashtags, ranked by how much their meaning changed."),
}


def runs_page(experiment_id: str) -> str:
    """Relative to the UI's address, as are all links within MLflow."""
    return f"#/experiments/{experiment_id}/runs"


def chart_page(experiment_id: str) -> str:
    return f"{runs_page(experiment_id)}?{_CHART}"


def experiment_tags(kind: Kind, experiment_id: str) -> dict[str, str]:
    tags = {"mlflow.experimentKind": "custom_model_development", NOTE: kind.description}
    if kind.has_curves:
        tags[NOTE] += f" **[Chart recall@5]({chart_page(experiment_id)})**"
        saved = {"name": "Recall@5", "createdAt": 0, "state": json.dumps(_recall_view())}
        tags[f"mlflow.sharedViewState.{_VIEW}"] = json.dumps(saved)
    return tags


def _recall_view() -> dict[str, object]:
    """As the UI saves a view: one wide chart of every run, by date. It adds the others below."""
    section = {"uuid": _VIEW, "name": "Recall@5, by the Monday of each week", "display": True}
    chart = {"uuid": HEADLINE, "type": "LINE", "metricKey": HEADLINE, "metricSectionId": _VIEW}
    axes = {"xAxisKey": "time", "lineSmoothness": 0}
    return {
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [section | {"columns": 1, "cardHeight": 400, "isReordered": True}],
        "compareRunCharts": [chart | axes | {"isGenerated": True}],
        "globalLineChartConfig": axes,
    }
