"""The fit stage: the ranker learns from the window that ends with a week."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from tagdrift.jobs.stage import stage_job
from tagdrift.predictors.interface import History
from tagdrift.predictors.methods import learn
from tagdrift.predictors.options import RANKER_VERSION
from tagdrift.stages import Stage
from tagdrift.storage.history import load_history, load_weights
from tagdrift.storage.manifests import Indexed, Ranked, digests_of, ranker_name
from tagdrift.storage.shelf import InputsMoved, Shelf, Writer, despite_swaps
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.suggester.window import NothingBuilt, served_window
from tagdrift.weeks import Week

if TYPE_CHECKING:
    from tagdrift.predictors.learned.weights import Weights


@stage_job(Stage.FIT)
def fit_ranker(survey: Survey, writer: Writer, week: Week, _force: bool) -> None:
    """Its weights serve while this week is the newest, and score the week that follows."""
    if not survey.wanted_fit(week):
        writer.retract(ranker_name(survey.encoder))
        return
    window = survey.indexes(survey.window_through(week))
    _fit(survey, writer, window, lambda: Survey(survey.workspace).wanted_fit(week))


def refit_served(workspace: Workspace, weeks: list[Week]) -> tuple[Shelf, str] | None:
    """Fits the served ranker again if it draws on those weeks, and returns where it is.

    Where the newest week's cannot be fitted, it goes back to the last that can, as serving does.
    """

    def attempt() -> tuple[Shelf, str] | None:
        served = served_window(workspace)
        drawn_on = {*served.weeks, *(served.ranker.weeks if served.ranker else ())}
        if workspace.settings.knn.ranker != "learned" or drawn_on.isdisjoint(weeks):
            return None
        name = ranker_name(served.pin.fingerprint)
        for week in reversed(served.weeks):
            if _refit(workspace, week):
                return workspace.week(week), name
        return None

    try:
        return despite_swaps(attempt)
    except NothingBuilt:
        return None


def _refit(workspace: Workspace, week: Week) -> bool:
    survey = Survey(workspace)
    with workspace.week(week).writing() as writer:
        window = _served_through(workspace, week)
        return _fit(survey, writer, window, lambda: survey.fit_of(_served_through(workspace, week)))


def _served_through(workspace: Workspace, week: Week) -> dict[Week, Indexed]:
    """The window that the stage would take, or what is served of it while a run is unfinished."""
    served, survey = served_window(workspace), Survey(workspace)
    if week not in served.weeks:
        raise InputsMoved
    if served.pin.fingerprint == survey.encoder and survey.wanted_fit(week):
        return survey.indexes(survey.window_through(week))
    return {other: indexed for other, indexed in served.weeks.items() if other <= week}


def _fit(
    survey: Survey, writer: Writer, window: dict[Week, Indexed], wanted: Callable[[], str | None]
) -> bool:
    """Returns whether there was enough to learn from."""
    encoder, files = window[max(window)].pin.fingerprint, {}
    if weights := learn(
        survey.settings.knn.method, load_history(survey.workspace, window, encoder)
    ):
        files["weights"] = writer.add("ranker.txt", lambda file: file.write(weights.trees.encode()))
    manifest = Ranked(
        fingerprint=survey.fit_of(window),
        files=files,
        weeks=list(window),
        inputs=digests_of(window),
        settings=survey.fit_settings,
        version=RANKER_VERSION,
    )
    writer.publish(ranker_name(encoder), manifest, wanted)
    return bool(files)


def stored_ranker(survey: Survey, week: Week) -> Ranked | None:
    return None if survey.is_stale(week, Stage.FIT) else survey.ranked(week)


def weights_through(survey: Survey, week: Week, history: History) -> "Weights | None":
    """The stage's result for the window that ends with `week`, made here if it is not stored."""
    if ranked := stored_ranker(survey, week):
        return load_weights(survey.workspace, ranked)
    return learn(survey.settings.knn.method, history)
