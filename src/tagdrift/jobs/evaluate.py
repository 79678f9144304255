"""The evaluate stage: each method predicts a week from the weeks before it."""

from functools import cache, partial

from tagdrift.evaluation.calibration import calibration, calibration_error
from tagdrift.evaluation.evaluator import metrics, outcomes, questions
from tagdrift.evaluation.options import CUTOFFS, METRICS_VERSION
from tagdrift.evaluation.protocols import DayByDay, TextOnly
from tagdrift.jobs.fit import weights_through
from tagdrift.jobs.models import current_model
from tagdrift.jobs.stage import stage_job
from tagdrift.jobs.trends import record_trends
from tagdrift.predictors.interface import History, Predictor
from tagdrift.predictors.methods import fit, rankings
from tagdrift.predictors.options import (
    KNN,
    KNN_DAILY,
    KNN_METHODS,
    BaselineOptions,
    LearnedOptions,
)
from tagdrift.stages import Stage
from tagdrift.storage.history import history_of, load_posts, load_vectors
from tagdrift.storage.manifests import Scored, digests_of, score_name
from tagdrift.storage.shelf import Shelf, Writer, despite_swaps
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


@stage_job(Stage.EVALUATE)
def evaluate_week(survey: Survey, writer: Writer, week: Week, force: bool) -> None:
    _score(survey, writer, week, survey.methods_to_score(week, force))
    if survey.trends_are_due(week, force):
        record_trends(survey, Writer(writer.shelf), week)


def evaluate_methods(workspace: Workspace, week: Week, force: bool, methods: list[str]) -> None:
    """Scores just these, whether or not they are scored every week."""

    def attempt() -> None:
        with workspace.week(week).writing() as writer:
            survey = Survey(workspace)
            _score(survey, writer, week, survey.methods_to_score(week, force, methods))

    despite_swaps(attempt)


def _score(survey: Survey, writer: Writer, week: Week, methods: list[str]) -> None:
    scorable = [method for method in methods if survey.wanted_score(week, method)]
    writer.retract(*(score_name(method) for method in methods if method not in scorable))
    of_knn = [method for method in scorable if method in KNN_METHODS]
    if of_knn:
        _score_knn(survey, writer.shelf, week, of_knn)
    history = cache(partial(history_of, survey))  # methods with one window share it
    for method in (method for method in scorable if method not in of_knn):
        options, timed = survey.methods[method], Writer(writer.shelf)
        window = survey.window(week, options)
        if not isinstance(options, BaselineOptions):
            _record(survey, timed, week, method, fit(options, history(*window)), history(*window))
        # With no model it stays due: training is another job, which holds no week's lock.
        elif model := current_model(survey, options, window):
            _record(survey, timed, week, method, model.predictor, history(*window))


def _score_knn(survey: Survey, shelf: Shelf, week: Week, methods: list[str]) -> None:
    """Its three methods share a window and weights."""
    timed, options = Writer(shelf), survey.settings.knn.method
    window = survey.window(week, options)
    through = history_of(survey, *window, week)
    earlier = through.before(sum(each.posts for each in survey.indexes(window).values()))
    as_of = rankings(options, through, weights_through(survey, window[-1], earlier))
    weekly = cache(partial(as_of, earlier.posts.height))
    for method in methods:
        if method == KNN_DAILY:
            weekly.cache_clear()  # at a million posts, its evidence takes gigabytes
            _record(survey, timed, week, method, DayByDay(through, as_of), earlier)
        else:
            _record(
                survey,
                timed,
                week,
                method,
                weekly() if method == KNN else TextOnly(weekly()),
                earlier,
            )
        timed = Writer(shelf)


def _record(
    survey: Survey, writer: Writer, week: Week, method: str, predictor: Predictor, history: History
) -> None:
    options, fingerprint = survey.methods[method], survey.wanted_score(week, method)
    weeks = [*survey.window(week, options), week]
    indexes = survey.indexes(weeks)
    stored = writer.shelf, indexes[week]
    limit, is_learned = survey.settings.evaluation.max_posts, isinstance(options, LearnedOptions)
    queries, truth = questions(load_posts(*stored), load_vectors(*stored), limit)
    predicted = predictor.predict(queries, max(CUTOFFS))
    figures = metrics(outcomes(predicted, truth, seen=history.hashtags["hashtag"]))
    bins = calibration(predicted, truth) if is_learned else []
    manifest = Scored(
        fingerprint=str(fingerprint),
        weeks=weeks,
        inputs=digests_of(indexes) if is_learned else {},
        method=method,
        encoder=survey.settings.encoder.model,
        settings=survey.score_settings[method],
        parameters=options.model_dump(),
        metrics=figures | ({"calibration_error": calibration_error(bins)} if bins else {}),
        metrics_version=METRICS_VERSION,
        calibration=list(bins),
    )
    writer.publish(score_name(method), manifest, partial(_wanted_now, survey, week, method))


def _wanted_now(survey: Survey, week: Week, method: str) -> str | None:
    return Survey(survey.workspace).wanted_score(week, method)
