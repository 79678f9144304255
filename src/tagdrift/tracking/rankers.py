"""Each week's ranker as a version of one registered model, attached to that week's run.

A version only names the workspace and the week: a copy of their data would outlive an erasure.
"""

import json
import platform
from collections.abc import Mapping

from tagdrift.pipeline.served_window import NothingBuilt, served_window
from tagdrift.pipeline.stages.fit import FIT
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.tracking.store import Experiment, Run
from tagdrift.weeks import Week

ALIAS = "served"

_ARTIFACT = "ranker"
_PARAMETERS = [
    {"name": "top", "dtype": "long", "default": 5, "shape": None},
    {"name": "min_score", "dtype": "double", "default": -1.0, "shape": None},  # MLflow has no None
]


def mirror_rankers(state: WorkspaceState, weeks: Experiment, runs: Mapping[Week, Run]) -> None:
    """`runs` has each week's. A version goes with its run, or when the workspace has moved."""
    workspace = state.workspace
    name = weeks.own_name(f"{workspace.settings.mlflow.experiment}-ranker")
    served, rankers = _rankers(state)
    wanted = {runs[week].info.run_id: week for week in rankers if week in runs}
    versions, outdated = {}, []
    for version in weeks.versions(name):
        if version.run_id in wanted and version.tags["workspace"] == str(workspace.root):
            versions[wanted[version.run_id]] = version
        else:
            outdated.append(version)
    for week in sorted({*wanted.values()} - versions.keys()):
        ranker, fitted_in = rankers[week]
        reference = {"workspace": str(workspace.root), "id": workspace.identity.id}
        weeks.attach(runs[week], {f"{_ARTIFACT}/MLmodel": _model(reference | {"week": fitted_in})})
        tags = {"ranker": ranker, "week": week, "workspace": str(workspace.root)}
        source = f"{weeks.readable_uri(runs[week])}/{_ARTIFACT}"
        versions[week] = weeks.register(runs[week], name, source, tags)
    if served and served in versions:
        weeks.give_alias(versions[served], ALIAS)
    for version in outdated:  # last, so that the alias never leads nowhere
        weeks.drop_version(version)


def _rankers(state: WorkspaceState) -> tuple[Week | None, dict[Week, tuple[str, str]]]:
    """The week of the served one, and by week each one's name and the week that it is fitted in."""
    results = {week: FIT.result(state, week) for week in state.started_weeks}
    fitted = [week for week, ranked in results.items() if ranked and ranked.is_fitted]
    rankers = {week: (f"learned/{week}", str(week)) for week in fitted}
    try:
        window = served_window(state.workspace)
    except NothingBuilt:
        return None, rankers
    week = window.ranker.weeks[-1] if window.ranker else max(window.weeks)
    name = window.ranker_name(state.settings.knn.method)
    return week, rankers | {week: (name, str(week) if window.ranker else "")}


def _model(reference: Mapping[str, str]) -> str:
    """MLflow's description of a model. JSON is YAML too."""
    flavour = {
        "loader_module": "tagdrift.tracking.pyfunc",
        "python_version": platform.python_version(),
        "config": reference,
    }
    signature = {"inputs": None, "outputs": None, "params": json.dumps(_PARAMETERS)}
    return json.dumps({"flavors": {"python_function": flavour}, "signature": signature}, indent=1)
