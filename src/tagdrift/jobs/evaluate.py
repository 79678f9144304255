"""The evaluate stage: each method predicts a week from the weeks before it."""

from dataclasses import astuple
from functools import cache, partial

import polars as pl

from tagdrift.evaluation.evaluator import evaluate, sample_by_id
from tagdrift.evaluation.trends import rising, turnover
from tagdrift.jobs.models import current_model
from tagdrift.jobs.stage import stage_job
from tagdrift.predictors.interface import History
from tagdrift.predictors.methods import fit
from tagdrift.predictors.options import BaselineOptions
from tagdrift.stages import Stage
from tagdrift.storage.history import load_history, load_posts, load_vectors
from tagdrift.storage.manifests import TRENDS, Scored, Trends, score_name
from tagdrift.storage.shelf import Writer, despite_swaps
from tagdrift.storage.survey import TREND_WEEKS, Survey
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
    history = cache(partial(_history, survey))  # methods with one window share it
    for method in methods:
        options, indexed = survey.methods[method], survey.indexed(week)
        fingerprint = survey.wanted_score(week, method)
        if not (fingerprint and indexed):
            writer.retract(score_name(method))
            continue
        timed = Writer(writer.shelf)
        posts = load_posts(writer.shelf, indexed)
        sample = sample_by_id(posts, survey.settings.evaluation.max_posts)
        vectors = load_vectors(writer.shelf, indexed)[sample]
        window = survey.window(week, options.weeks)
        past = history(*window)
        if not isinstance(options, BaselineOptions):
            predictor = fit(options, past)
        elif model := current_model(survey, options, window):
            predictor = model.predictor
        else:
            continue  # it stays due: training is another job, which holds no week's lock
        manifest = Scored(
            fingerprint=fingerprint,
            weeks=[*window, week],
            method=method,
            encoder=survey.settings.encoder.model,
            settings=survey.score_settings[method],
            parameters=options.model_dump(),
            metrics=evaluate(predictor, past, posts[sample], vectors),
        )
        timed.publish(score_name(method), manifest, partial(_wanted_now, survey, week, method))


def _history(survey: Survey, *window: Week) -> History:
    indexed = {week: found for week in window if (found := survey.indexed(week))}
    return load_history(survey.workspace, indexed, survey.encoder)


def _wanted_now(survey: Survey, week: Week, method: str) -> str | None:
    return Survey(survey.workspace).wanted_score(week, method)


def _record_trends(survey: Survey, writer: Writer, week: Week) -> None:
    if not (fingerprint := survey.wanted_trends(week)):
        return writer.retract(TRENDS)
    weeks = [*survey.window(week, TREND_WEEKS), week]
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
