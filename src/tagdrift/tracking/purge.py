"""Removing from MLflow what an erased post may have put there: a hashtag, or a model's version."""

import json
import logging
from collections.abc import Collection, Mapping

from tagdrift.pipeline.training.store import stored_models
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.failures import diagnose
from tagdrift.tracking.servers import Servers, mlflow_session
from tagdrift.weeks import Week, parse_weeks

log = logging.getLogger(__name__)

_TRENDS = "manifests/trends.json"
_NAMING_HASHTAGS = [
    "plots/rising-hashtags.svg",
    "plots/moved-hashtags.svg",
    "changed-hashtags.json",
    "trends.json",
]


def purge_mlflow(workspace: Workspace, weeks: Collection[Week]) -> int | None:
    """Retired runs too, since MLflow only hides them. Returns the files removed, or None."""
    try:
        with mlflow_session(workspace) as servers:
            stores = [servers] if workspace.settings.mlflow.tracking_uri else []
            if (workspace.state("mlflow") / "ready").exists():  # also one that a server replaced
                stores.append(servers.model_copy(update={"mlflow_api": None}))
            workspace.state("mirrored.digest").unlink(missing_ok=True)
            return sum(_purge(workspace, store, set(weeks)) for store in stores)
    except Exception as error:  # whatever MLflow does, the workspace itself is clean
        failure = diagnose(error)
        log.warning("%s", failure._replace(remedy=failure.remedy or "Start it."))
        log.debug("MLflow's error", exc_info=True)
        return None


def _purge(workspace: Workspace, servers: Servers, weeks: set[Week]) -> int:
    from tagdrift.tracking.store import ERASED, Experiment

    removed = 0
    weekly = Experiment(workspace, servers, "weeks")
    for run in weekly.every_run():
        trends = weekly.read(run, _TRENDS) if run.data.tags["week"] >= min(weeks) else None
        if trends and weeks.intersection(json.loads(trends)["weeks"]):
            removed += weekly.detach(run, [*_NAMING_HASHTAGS, _TRENDS])  # last, as it is looked for
    for name in ("study-reports", "change"):
        reports = Experiment(workspace, servers, name)
        affected = (run for run in reports.every_run() if weeks & _weeks_of(run.data.params))
        removed += sum(map(reports.detach, affected))
    models, stored = Experiment(workspace, servers, "models"), stored_models(workspace)
    for run in models.every_run():
        is_gone = run.info.lifecycle_stage == "active" and run.data.tags["model"] not in stored
        if is_gone and weeks & _weeks_of(run.data.params):
            models.unregister(run)
            if run.data.metrics.get("loss") is not None:  # its training curves stay
                models.tag(run, {ERASED: "true"})
    return removed


def _weeks_of(parameters: Mapping[str, str]) -> set[Week]:
    ranges = filter(None, parameters.get("weeks", "").split(","))
    return {week for named in ranges for week in parse_weeks(named)}
