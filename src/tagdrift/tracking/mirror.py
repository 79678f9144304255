"""Bringing MLflow level with the workspace. Doing it twice changes nothing."""

from dataclasses import dataclass

from tagdrift.evaluation.buckets import Setting
from tagdrift.evaluation.options import PROTOCOLS
from tagdrift.methods.options import KNN_METHODS
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.models import mirror_models
from tagdrift.tracking.plots import (
    calibration,
    curve_colour,
    hashtag_turnover,
    moved_hashtags,
    recall_by_method,
    rising_hashtags,
)
from tagdrift.tracking.records import Curve, WeekRecord, curves, note_mirrored, week_record
from tagdrift.tracking.reports import ReportRecord, change_reports, study_curves, study_reports
from tagdrift.tracking.servers import Servers
from tagdrift.tracking.store import DIGEST, NOTE, Experiment, Run
from tagdrift.tracking.turn import mlflow_turn
from tagdrift.weeks import Week

_COLOUR = "mlflow.runColor"  # or MLflow draws one at random, and curves may look alike


@dataclass(frozen=True)
class Links:
    run: str
    current: str  # leads to the week's run, also once this one has been replaced


def mirror_week(workspace: Workspace, week: Week) -> Links | None:
    with mlflow_turn(workspace) as servers:
        record = week_record(WorkspaceState(workspace), week)
        if not record:
            return None
        weeks = Experiment(workspace, servers, "weeks", key="week")
        run = _mirror_week(weeks, servers, record, weeks.runs(week).get(week, []))
        return Links(weeks.link(run), weeks.link_to_current(week))


def mirror_all(workspace: Workspace) -> None:
    """Every week, which catches up after an outage, and each curve, model and study."""
    with mlflow_turn(workspace) as servers:
        state = WorkspaceState(workspace)
        weeks = Experiment(workspace, servers, "weeks", key="week")
        runs = weeks.runs()
        for week in state.started_weeks:
            existing = runs.pop(week, [])
            if record := week_record(state, week):
                _mirror_week(weeks, servers, record, existing)
        _retire_all(weeks, runs)

        methods = Experiment(workspace, servers, "curves", key="method")
        methods.make()  # `up` prints a link to it, also before any week is scored
        runs = methods.runs()
        for curve in curves(state):
            run = _mirror_curve(methods, curve, runs.pop(curve.method, []))
            methods.tag(run, {_COLOUR: curve_colour(curve.method, Setting.ADAPTED)})
        _retire_all(methods, runs)
        mirror_models(workspace, servers)
        _mirror_studies(workspace, servers)
        changes = Experiment(workspace, servers, "change", key="analysis")
        _mirror_reports(changes, change_reports(workspace))
        note_mirrored(state, servers)


def _mirror_studies(workspace: Workspace, servers: Servers) -> None:
    drawn = study_curves(workspace)
    if not drawn:
        return
    settings = Experiment(workspace, servers, "study", key="curve")
    runs = settings.runs()
    for name, curve in drawn.items():
        line = Curve(name, curve.parameters, curve.points)
        run = _mirror_curve(settings, line, runs.pop(name, []))
        settings.tag(run, {_COLOUR: curve.colour})
    _retire_all(settings, runs)

    reports = Experiment(workspace, servers, "study-reports", key="report")
    _mirror_reports(reports, study_reports(workspace))


def _mirror_reports(reports: Experiment, records: list[ReportRecord]) -> None:
    runs = reports.runs()
    for record in records:
        existing = runs.pop(record.name, [])
        run = next((run for run in existing if run.data.tags.get(DIGEST) == record.digest), None)
        if not run:
            run = reports.start(record.name, record.parameters, {NOTE: record.note[:5000]})
            now = run.info.start_time
            reports.log(run, [(name, value, now, 0) for name, value in record.metrics.items()])
            reports.attach(run, record.documents())
            reports.finish(run)
            reports.tag(run, {DIGEST: record.digest})
        _retire_others(reports, existing, keep=run)
    _retire_all(reports, runs)


def _mirror_week(weeks: Experiment, servers: Servers, record: WeekRecord, runs: list[Run]) -> Run:
    whole = {run.data.tags[DIGEST]: run for run in runs if DIGEST in run.data.tags}
    if record.is_pruned and whole:  # a run from before says more than could be said now
        return next(iter(whole.values()))
    run = whole.get(record.digest)
    if not run:
        run = weeks.start(record.week, record.parameters, tags={})
        now = run.info.start_time
        weeks.log(run, [(name, value, now, 0) for name, value in record.metrics.items()])
        weeks.attach(run, record.documents | _plots(record))
        weeks.finish(run)
        weeks.tag(run, {DIGEST: record.digest})  # last, as it marks the run as whole
    if record.flow_run:
        link = servers.flow_run_link(record.flow_run)
        weeks.tag(run, {"prefect.flow_run": link, NOTE: f"Built by [this Prefect run]({link})."})
    _retire_others(weeks, runs, keep=run)
    return run


def _plots(record: WeekRecord) -> dict[str, str]:
    week, trends, plots = record.week, record.trends, {}
    if record.scores:
        plots["plots/recall-by-method.svg"] = recall_by_method(week, record.scores)
    if record.calibration:
        plots["plots/calibration.svg"] = calibration(week, record.calibration)
    if trends:
        plots["plots/hashtag-turnover.svg"] = hashtag_turnover(week, trends.turnover)
    if trends and trends.rising:
        plots["plots/rising-hashtags.svg"] = rising_hashtags(week, trends.rising)
    if trends and (moved := [each for each in trends.changes if each.status == "scored"]):
        plots["plots/moved-hashtags.svg"] = moved_hashtags(
            week, [(each.word, each.score or 0, each.p_value or 1) for each in moved]
        )
    return plots


def _mirror_curve(methods: Experiment, curve: Curve, runs: list[Run]) -> Run:
    wanted = {
        (name, value, int(week.start.timestamp()) * 1000, curve.step(week))
        for week, metrics in curve.points.items()
        for name, value in metrics.items()
    }
    for run in runs:
        logged = set(methods.points(run))
        if run.data.params == curve.parameters and logged <= wanted:
            break
    else:
        note = f"Step n is week n of {min(curve.points).year}; later years count on."
        note += f" {PROTOCOLS}" if curve.method in KNN_METHODS else ""
        run, logged = methods.start(curve.method, curve.parameters, {NOTE: note}), set()
    if logged != wanted or run.info.status != "FINISHED":
        methods.log(run, sorted(wanted - logged))
        methods.finish(run)
    _retire_others(methods, runs, keep=run)
    return run


def _retire_others(experiment: Experiment, runs: list[Run], keep: Run) -> None:
    for run in runs:
        if run is not keep:
            experiment.retire(run)


def _retire_all(experiment: Experiment, runs: dict[str, list[Run]]) -> None:
    for each in runs.values():
        _retire_others(experiment, each, keep=None)
