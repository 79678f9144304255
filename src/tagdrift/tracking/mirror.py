"""Mirroring the workspace to MLflow. Doing it twice changes nothing."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import ADAPTED, Adapted, Trained, stored_models
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.curve_runs import mirror_curves
from tagdrift.tracking.experiments import KINDS, NOTE
from tagdrift.tracking.plots import week_plots
from tagdrift.tracking.rankers import mirror_rankers
from tagdrift.tracking.records import (
    Curve,
    WeekRecord,
    as_parameters,
    curves,
    model_digest,
    noting_mirrored,
    week_record,
)
from tagdrift.tracking.reports import ReportRecord, change_reports, study_curves, study_reports
from tagdrift.tracking.servers import Servers, mlflow_session
from tagdrift.tracking.store import DIGEST, ERASED, Experiment, Point, Run
from tagdrift.weeks import Week, span

_REFERENCE = "reference"


@dataclass(frozen=True)
class Links:
    run: str
    current: str  # leads to the week's run, also once this one has been replaced


def mirror_week(workspace: Workspace, week: Week) -> Links | None:
    with mlflow_session(workspace) as servers:
        record = week_record(WorkspaceState(workspace), week)
        if not record:
            return None
        weeks = Experiment(workspace, servers, "weeks")
        run = _mirror_week(weeks, servers, record, weeks.runs(week).get(week, []))
        return Links(weeks.link(run), weeks.link_to_current(week))


def mirror_all(workspace: Workspace) -> None:
    """Every week, which catches up after an outage, and each curve, model and study."""
    state = WorkspaceState(workspace)  # it reads nothing yet
    with mlflow_session(workspace) as servers, noting_mirrored(state, servers):
        experiment = partial(Experiment, workspace, servers)
        weeks, active = experiment("weeks"), {}
        with weeks.syncing() as runs:
            for week in state.started_weeks:
                existing = runs.pop(week, [])  # a week that is being rebuilt keeps them
                if record := week_record(state, week):
                    existing = [_mirror_week(weeks, servers, record, existing)]
                if existing:
                    active[week] = existing[0]
        mirror_rankers(state, weeks, active)
        pages = {week: weeks.page_of(run) for week, run in active.items()}

        weekly = curves(state)
        studied = [
            Curve(name, line.parameters, line.colour, line.points)
            for name, line in study_curves(workspace).items()
        ]
        year = min((min(curve.points).year for curve in weekly + studied), default=0)
        mirror_curves(experiment("curves"), weekly, year, pages)
        _mirror_models(workspace, servers)
        if studied:
            mirror_curves(experiment("study"), studied, year, pages)
            _mirror_reports(experiment("study-reports"), study_reports(workspace))
        _mirror_reports(experiment("change"), change_reports(workspace))
        experiment("curves").put_first()  # `up` prints a link to it, also before any week is scored


def held_runs(workspace: Workspace) -> set[str]:
    """The ids of the workspace's active runs, which tell when someone has deleted one."""
    with mlflow_session(workspace) as servers:
        found = (Experiment(workspace, servers, name).runs().values() for name in KINDS)
        return {run.info.run_id for groups in found for runs in groups for run in runs}


def link_to_chart(workspace: Workspace, name: str) -> str:
    with mlflow_session(workspace) as servers:
        return Experiment(workspace, servers, name).link_to_chart()


def link_to_run(workspace: Workspace, name: str, value: str, artifact: str | None) -> str | None:
    with mlflow_session(workspace) as servers:
        experiment = Experiment(workspace, servers, name)
        runs = experiment.runs().get(value)
        return experiment.link(runs[0], artifact) if runs else None


def _mirror_reports(reports: Experiment, records: list[ReportRecord]) -> None:
    with reports.syncing() as runs:
        for record in records:
            existing = runs.pop(record.name, [])
            tables = [{"path": path, "type": "table"} for path in record.tables]
            tags = {NOTE: record.note[:5000], "mlflow.loggedArtifacts": json.dumps(tables)}
            run = _complete(existing).get(record.digest) or _record(
                reports, record.name, record, record.documents(), tags
            )
            reports.retire(existing, but=run)


def _mirror_week(weeks: Experiment, servers: Servers, record: WeekRecord, runs: list[Run]) -> Run:
    complete = _complete(runs)
    if record.is_pruned and complete:  # a run from before says more than could be said now
        return next(iter(complete.values()))
    run = complete.get(record.digest) or _record(
        weeks, record.week, record, record.documents | week_plots(record), tags={}
    )
    if record.flow_run:
        link = servers.flow_run_link(record.flow_run)
        weeks.tag(run, {"prefect.flow_run": link, NOTE: f"Built by [this Prefect run]({link})."})
    weeks.retire(runs, but=run)
    return run


def _complete(runs: list[Run]) -> dict[str, Run]:
    """By the digest of what they mirror."""
    return {run.data.tags[DIGEST]: run for run in runs if DIGEST in run.data.tags}


def _record(
    experiment: Experiment,
    name: str,
    record: WeekRecord | ReportRecord,
    documents: Mapping[str, str | bytes],
    tags: Mapping[str, str],
) -> Run:
    run = experiment.start(name, record.parameters, tags)
    now = run.info.start_time
    experiment.log(run, [(metric, value, now, 0) for metric, value in record.metrics.items()])
    experiment.attach(run, documents)
    experiment.finish(run, record.digest)
    return run


def _mirror_models(workspace: Workspace, servers: Servers) -> None:
    """A run and a registered version for each stored model, and none for one that has gone.

    They are by reference: a copy of the weights would outlive an erasure.
    """
    models = Experiment(workspace, servers, "models")
    runs, stored = models.runs(), stored_models(workspace)
    # An erasure keeps the training curves of the models that it removes, so it must come first.
    gone = () if ledger_manifest(workspace).pending else runs
    for name in sorted({*gone, *stored}):
        wanted = model_digest(stored[name]) if name in stored else None
        current = [run for run in runs.get(name, []) if run.data.tags.get(DIGEST, "") == wanted]
        for run in runs.get(name, []):
            if run not in current and ERASED not in run.data.tags:
                models.unregister(run)
                models.retire([run])
        if wanted and not current:
            _record_model(models, workspace, name, stored[name], servers)


def _record_model(
    models: Experiment, workspace: Workspace, name: str, model: Trained, servers: Servers
) -> None:
    reference = {
        **({"weeks": span(model.weeks)} if model.weeks else {}),
        "location": workspace.portable(workspace.model(name).location(model, "model")),
        "digest": model.files["model"].rpartition("-")[2],
    }
    described = model.model_dump(include={"method", "held_out", "device", "base_revision"})
    parameters = {**model.parameters, **described, **reference}
    tags = {"prefect.flow_run": servers.flow_run_link(model.flow_run)} if model.flow_run else {}
    run = models.start(name, as_parameters(parameters), tags)
    models.log(run, _training_points(model, run))
    documents = {"location": json.dumps(reference), "manifest": model.model_dump_json(indent=1)}
    models.attach(run, {f"{_REFERENCE}/{name}.json": text for name, text in documents.items()})
    trained_as = "encoder" if model.is_encoder else model.method
    kind = ADAPTED if isinstance(model, Adapted) else trained_as
    if not model.held_out:  # a study's, which must not pass for the newest baseline
        source = f"{run.info.artifact_uri}/{_REFERENCE}"
        models.register(run, f"{workspace.settings.mlflow.experiment}-{kind}", source, reference)
    models.finish(run, model_digest(model))


def _training_points(model: Trained, run: Run) -> list[Point]:
    curves = {
        "seconds": [(0, model.seconds)],
        "posts": [(0, float(model.posts))],
        "loss": model.loss_curve,
    }
    validation = model.validation_curve
    if isinstance(model, Adapted):
        curves["validation_perplexity"] = [(n, math.exp(-score)) for n, score in validation]
        curves |= {f"dating_{name}": [(0, share)] for name, share in model.dating.items()}
        for name, gain in model.perplexity.items():
            curves[f"perplexity_{name}"] = [(0, gain.before), (model.best_step or 0, gain.after)]
    else:
        curves["validation_recall_at_5"] = validation
    now = run.info.start_time
    return [(name, value, now, step) for name, curve in curves.items() for step, value in curve]
