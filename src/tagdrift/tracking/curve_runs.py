"""A curve as an MLflow run, with a step for each week."""

from collections.abc import Mapping
from datetime import timedelta

from tagdrift.evaluation.options import HEADLINE, PROTOCOLS
from tagdrift.methods.options import KNN_METHODS
from tagdrift.tracking.experiments import NOTE
from tagdrift.tracking.records import Curve
from tagdrift.tracking.store import Experiment, Point, Run
from tagdrift.weeks import Week

_COLOUR = "mlflow.runColor"  # or MLflow draws one at random, and curves may look alike
_LONGEST_NOTE = 7_000  # characters, as MLflow cuts a tag at 8,000
_NOON = timedelta(hours=12)  # a browser shows local time, which must not turn Monday into Sunday


def mirror_curves(
    experiment: Experiment, curves: list[Curve], year: int, week_pages: Mapping[Week, str]
) -> None:
    """Steps count weeks from the start of `year`. The first curves become the newest runs."""
    with experiment.syncing() as runs:
        for curve in reversed(curves):
            existing = runs.pop(curve.name, [])
            run = _extended(experiment, curve, _points(curve, year), existing)
            experiment.retire(existing, but=run)
            experiment.tag(run, {_COLOUR: curve.colour, NOTE: _note(curve, year, week_pages)})


def _step(week: Week, year: int) -> int:
    return week.weeks_since(Week(f"{year}-W01")) + 1


def _points(curve: Curve, year: int) -> set[Point]:
    return {
        (name, value, int((week.start + _NOON).timestamp()) * 1000, _step(week, year))
        for week, metrics in curve.points.items()
        for name, value in metrics.items()
    }


def _extended(experiment: Experiment, curve: Curve, wanted: set[Point], runs: list[Run]) -> Run:
    """One of `runs`, or a new run if each has a point that is no longer right."""
    for run in runs:
        logged = set(experiment.points(run))
        if run.data.params == curve.parameters and logged <= wanted:
            break
    else:
        run, logged = experiment.start(curve.name, curve.parameters, {}), set()
    if logged != wanted or run.info.status != "FINISHED":
        experiment.log(run, sorted(wanted - logged))
        experiment.finish(run)
    return run


def _note(curve: Curve, year: int, week_pages: Mapping[Week, str]) -> str:
    """With the newest weeks that fit, each leading to its run."""
    note = f"Each week below leads to its run. Step n is week n of {year}; later years count on."
    note += "\n\n| Week | Monday | Step | recall@5 |\n|---|---|---|---|"
    for week, metrics in sorted(curve.points.items(), reverse=True):
        name = f"[{week}]({week_pages[week]})" if week in week_pages else week
        row = f"\n|{name}|{week.start:%Y-%m-%d}|{_step(week, year)}|{metrics[HEADLINE]:.3f}|"
        if len(note + row) > _LONGEST_NOTE:
            break
        note += row
    return f"{note}\n\n{PROTOCOLS}" if curve.name in KNN_METHODS else note
