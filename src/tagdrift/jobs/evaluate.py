"""The evaluate stage: each method predicts a week from the weeks before it."""

from dataclasses import astuple
from functools import cache, partial

import polars as pl

from tagdrift.evaluation.calibration import calibration, calibration_error
from tagdrift.evaluation.evaluator import metrics, outcomes, questions
from tagdrift.evaluation.options import CUTOFFS, METRICS_VERSION
from tagdrift.evaluation.protocols import DayByDay, TextOnly
from tagdrift.evaluation.trends import rising, turnover
from tagdrift.jobs.fit import weights_through
from tagdrift.jobs.models import current_model
from tagdrift.jobs.stage import stage_job
from tagdrift.predictors.interface import Predictor
from tagdrift.predictors.methods import fit, rankings
from tagdrift.predictors.options import (
    KNN,
    KNN_DAILY,
    KNN_METHODS,
    KNN_TEXT,
    BaselineOptions,
    LearnedOptions,
)
from tagdrift.stages import Stage
from tagdrift.storage.history import history_of, load_posts, load_vectors
from tagdrift.storage.holdings import TREND_WEEKS
from tagdrift.storage.manifests import TRENDS, Scored, Trends, digests_of, score_name
from tagdrift.storage.shelf import Writer, despite_swaps
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


@stage_job(Stage.EVALUATE)
def evaluate_week(survey: Survey, writer: Writer, week: Week, force: bool) -> None:
    _score(survey, writer, week, survey.methods_to_score(week, force))
    if survey.trends_are_due(week, force):
        _record_trends(survey, Writer(writer.shelf), week)


def evaluate_methods(workspace: Workspace, week: Week, force: bool, methods: list[str]) -> None:
    """Scores just these, whether or not they are scored every week."""

    def attempt() -> None:
        with workspace.week(week).writing() as writer:
            survey = Survey(workspace)
            _score(survey, writer, week, survey.methods_to_score(week, force, methods))

    despite_swaps(attempt)


def _score(survey: Survey, writer: Writer, week: Week, methods: list[str]) -> None:
    entrants = _Entrants(survey, week)
    for method in methods:
        options, indexed = survey.methods[method], survey.indexed(week)
        fingerprint = survey.wanted_score(week, method)
        if not (fingerprint and indexed):
            writer.retract(score_name(method))
            continue
        timed, window = Writer(writer.shelf), survey.window(week, options)
        if not (predictor := entrants.predictor(method, window)):
            continue  # it stays due: training is another job, which holds no week's lock
        posts, vectors = load_posts(writer.shelf, indexed), load_vectors(writer.shelf, indexed)
        queries, truth = questions(posts, vectors, survey.settings.evaluation.max_posts)
        predicted = predictor.predict(queries, max(CUTOFFS))
        figures = metrics(outcomes(predicted, truth, entrants.history(*window).hashtags["hashtag"]))
        is_learned = isinstance(options, LearnedOptions)
        bins = calibration(predicted, truth) if is_learned else []
        manifest = Scored(
            fingerprint=fingerprint,
            weeks=[*window, week],
            inputs=digests_of(survey.indexes([*window, week])) if is_learned else {},
            method=method,
            encoder=survey.settings.encoder.model,
            settings=survey.score_settings[method],
            parameters=options.model_dump(),
            metrics=figures | ({"calibration_error": calibration_error(bins)} if bins else {}),
            metrics_version=METRICS_VERSION,
            calibration=list(bins),
        )
        timed.publish(score_name(method), manifest, partial(_wanted_now, survey, week, method))


class _Entrants:
    """A week's predictors. Those with one window share it, and `knn`'s three share its weights."""

    def __init__(self, survey: Survey, week: Week) -> None:
        self._survey, self._week = survey, week
        self.history = cache(partial(history_of, survey))
        self._knn: dict[str, Predictor] = {}

    def predictor(self, method: str, window: list[Week]) -> Predictor | None:
        options = self._survey.methods[method]
        if method in KNN_METHODS:
            self._knn = self._knn or self._knn_methods(*window)
            return self._knn[method]
        if not isinstance(options, BaselineOptions):
            return fit(options, self.history(*window))
        model = current_model(self._survey, options, window)
        return model.predictor if model else None

    def _knn_methods(self, *window: Week) -> dict[str, Predictor]:
        earlier, through = self.history(*window), self.history(*window, self._week)
        weights = weights_through(self._survey, window[-1], earlier)
        as_of = rankings(self._survey.settings.knn.method, through, weights)
        weekly = as_of(earlier.posts.height)
        return {KNN: weekly, KNN_TEXT: TextOnly(weekly), KNN_DAILY: DayByDay(through, as_of)}


def _wanted_now(survey: Survey, week: Week, method: str) -> str | None:
    return Survey(survey.workspace).wanted_score(week, method)


def _record_trends(survey: Survey, writer: Writer, week: Week) -> None:
    if not (fingerprint := survey.wanted_trends(week)):
        return writer.retract(TRENDS)
    weeks = [*survey.last_weeks(week, TREND_WEEKS), week]
    *earlier, posts = (
        load_posts(survey.workspace.week(each), filtered)
        for each in weeks
        if (filtered := survey.filtered(each))
    )
    manifest = Trends(
        fingerprint=fingerprint,
        weeks=weeks,
        turnover=turnover(posts, earlier[-1]),
        rising=[astuple(hashtag) for hashtag in rising(posts, pl.concat(earlier))],
    )
    return writer.publish(TRENDS, manifest, lambda: Survey(survey.workspace).wanted_trends(week))
