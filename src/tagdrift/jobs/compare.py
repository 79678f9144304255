"""Scoring other settings beside the served ones. Only vectors are stored, for a switch to reuse."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.errors import UsageError
from tagdrift.evaluation.bootstrap import resample
from tagdrift.evaluation.estimates import Estimate
from tagdrift.evaluation.evaluator import outcomes, questions, recall_by_post
from tagdrift.evaluation.options import CUTOFFS
from tagdrift.jobs.encode import encode_posts
from tagdrift.jobs.encoder import pin_encoder
from tagdrift.jobs.fit import stored_ranker, weights_through
from tagdrift.jobs.periods import require_current
from tagdrift.predictors.interface import History
from tagdrift.predictors.methods import ranking
from tagdrift.predictors.options import KNN, KNN_TEXT
from tagdrift.stages import Stage
from tagdrift.storage.history import history_in_memory, history_of, load_posts, load_vectors
from tagdrift.storage.shelf import InputsMoved, despite_swaps
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span

log = logging.getLogger(__name__)

DEFAULT_WEEKS = 4
_METHODS = KNN, KNN_TEXT


@dataclass(frozen=True)
class Side:
    encoder: str
    ranker: str
    recall_at_5: dict[str, float]  # by method
    posts_encoded_per_second: float | None
    fit_seconds: float  # for a week
    posts_ranked_per_second: float


@dataclass(frozen=True)
class Comparison:
    weeks: list[Week]
    posts: int
    served: Side
    candidate: Side
    difference: dict[str, Estimate]  # by method: the candidate's recall@5 less the served one's


@dataclass(frozen=True)
class _Trial:
    recalls: NDArray[np.float64]  # a row for each post, and a column for each method
    fit_seconds: float
    ranking_seconds: float


def compare(served: Workspace, candidate: Workspace, asked: Sequence[Week] | None) -> Comparison:
    if candidate.settings == served.settings:
        raise UsageError(
            "There is nothing to compare with what is served.",
            "Name another --encoder or --ranker.",
        )
    _weeks([Survey(served)], asked)  # refused before a model is fetched
    sides = served, candidate
    for side in sides:
        pin_encoder(side)
    weeks = _weeks(list(map(Survey, sides)), asked)
    trials = []
    for done, week in enumerate(weeks, start=1):
        trials.append([_trial(side, week) for side in sides])
        log.info("[%d/%d] %s is scored.", done, len(weeks), week)
    recalls = resample([np.hstack([each.recalls for each in pair]) for pair in trials])
    before, after = (dict(zip(_METHODS, half, strict=True)) for half in (recalls[:2], recalls[2:]))
    ours, theirs = zip(*trials, strict=True)
    return Comparison(
        weeks=weeks,
        posts=sum(len(each.recalls) for each in ours),
        served=_side(Survey(served), {name: each.value for name, each in before.items()}, ours),
        candidate=_side(
            Survey(candidate), {name: each.value for name, each in after.items()}, theirs
        ),
        difference={method: (after[method] - before[method]).estimate for method in _METHODS},
    )


def _weeks(surveys: list[Survey], asked: Sequence[Week] | None) -> list[Week]:
    """Full weeks that follow others, and that neither encoder was trained on."""
    survey = surveys[0]
    weeks = [
        week
        for week in asked or survey.started_weeks
        if survey.has_posts(week)
        and survey.is_representative(week, survey.last_weeks(week, survey.fixed_window))
        and not any(each.is_reserved(week) for each in surveys)
    ]
    if not weeks:
        raise UsageError(
            f"No week of {span(list(asked)) if asked else 'the workspace'} can be compared on. "
            "That takes a built week that is not small, after others, and after any that an "
            "encoder was trained on.",
            "See `tagdrift status`, and build or name other weeks.",
        )
    return weeks if asked else weeks[-DEFAULT_WEEKS:]


def _trial(workspace: Workspace, week: Week) -> _Trial:
    def attempt() -> _Trial:
        survey = Survey(workspace)
        window = survey.window(week, survey.methods[KNN])
        require_current(survey, [*window, week], Stage.FILTER)
        for each in [*window, week]:
            if survey.is_stale(each, Stage.ENCODE):
                encode_posts(workspace, each)
        return _score(Survey(workspace), window, week)

    return despite_swaps(attempt)


def _score(survey: Survey, window: list[Week], week: Week) -> _Trial:
    history, started = _history(survey, window), time.perf_counter()
    weights = weights_through(survey, window[-1], history)
    stored = stored_ranker(survey, window[-1])
    fit_seconds = stored.seconds if stored else time.perf_counter() - started

    queries, truth = questions(*_encoded(survey, week), survey.settings.evaluation.max_posts)
    predictor, started = ranking(survey.settings.knn.method, history, weights), time.perf_counter()
    predicted = [predictor.predict(each, max(CUTOFFS)) for each in (queries, queries.anonymous())]
    seconds = time.perf_counter() - started
    seen = history.hashtags["hashtag"]
    recalls = [recall_by_post(outcomes(each, truth, seen), max(CUTOFFS)) for each in predicted]
    return _Trial(np.column_stack(recalls), fit_seconds, seconds)


def _history(survey: Survey, window: list[Week]) -> History:
    """A stored shard could be served, so a candidate's are never written."""
    if not any(survey.is_stale(week, Stage.INDEX) for week in window):
        return history_of(survey, *window)
    posts, vectors = zip(*(_encoded(survey, week) for week in window), strict=True)
    return history_in_memory(pl.concat(posts), vectors, survey.settings)


def _encoded(survey: Survey, week: Week) -> tuple[pl.DataFrame, NDArray[np.float16]]:
    shelf, filtered, encoded = (
        survey.workspace.week(week),
        survey.filtered(week),
        survey.encoded(week),
    )
    if not (filtered and encoded) or survey.is_stale(week, Stage.ENCODE):
        raise InputsMoved
    return load_posts(shelf, filtered), load_vectors(shelf, encoded)


def _side(survey: Survey, recalls: dict[str, float], trials: Sequence[_Trial]) -> Side:
    seconds_each = survey.encoding_seconds(survey.started_weeks)
    return Side(
        encoder=survey.settings.encoder.model,
        ranker=survey.settings.knn.ranker,
        recall_at_5=recalls,
        posts_encoded_per_second=1 / seconds_each if seconds_each else None,
        fit_seconds=fmean(each.fit_seconds for each in trials),
        posts_ranked_per_second=median(each.recalls.size / each.ranking_seconds for each in trials),
    )
