"""Scoring other settings beside the served ones. Only vectors are stored, for a switch to reuse."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, median

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.errors import UsageError
from tagdrift.evaluation.bootstrap import Resampled, resample
from tagdrift.evaluation.estimates import Estimate
from tagdrift.evaluation.evaluator import EvaluationSet, recall_by_post, score
from tagdrift.evaluation.options import CUTOFFS
from tagdrift.evaluation.protocols import Backtest
from tagdrift.methods.interface import History
from tagdrift.methods.options import KNN, KNN_TEXT
from tagdrift.methods.ranking import learn, ranking
from tagdrift.methods.registry import METHODS
from tagdrift.pipeline.history import history_before, history_in_memory, with_its_words
from tagdrift.pipeline.pins import pin_encoder
from tagdrift.pipeline.plan import require_current
from tagdrift.pipeline.stage import holding_the_gpu
from tagdrift.pipeline.stages.draft import DRAFT, drafts_in
from tagdrift.pipeline.stages.encode import ENCODE, encoding_seconds
from tagdrift.pipeline.stages.filter import FILTER, Filtered, has_posts
from tagdrift.pipeline.stages.fit import load_ranker, stored_ranker
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.windows import (
    fixed_window,
    is_representative,
    last_weeks,
    weeks_seen,
    window_before,
)
from tagdrift.storage.store import InputsChanged, retry_on_swap
from tagdrift.storage.tables import load_posts, load_vectors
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
    _weeks([WorkspaceState(served)], asked)  # refused before a model is fetched
    sides = served, candidate
    for side in sides:
        pin_encoder(side)
    weeks = _weeks(list(map(WorkspaceState, sides)), asked)
    trials = []
    for done, week in enumerate(weeks, start=1):
        with holding_the_gpu(served):
            trials.append([_trial(side, week) for side in sides])
        log.info("[%d/%d] %s is scored.", done, len(weeks), week)
    recalls = resample([np.hstack([trial.recalls for trial in pair]) for pair in trials])
    before, after = (dict(zip(_METHODS, half, strict=True)) for half in (recalls[:2], recalls[2:]))
    served_trials, candidate_trials = zip(*trials, strict=True)
    return Comparison(
        weeks=weeks,
        posts=sum(len(trial.recalls) for trial in served_trials),
        served=_side(served, before, served_trials),
        candidate=_side(candidate, after, candidate_trials),
        difference={method: (after[method] - before[method]).estimate for method in _METHODS},
    )


def _weeks(states: list[WorkspaceState], asked: Sequence[Week] | None) -> list[Week]:
    """Full weeks that follow others, and that neither encoder was trained on."""
    state = states[0]
    weeks = [
        week
        for week in asked or state.started_weeks
        if has_posts(state, week)
        and is_representative(state, week, last_weeks(state, week, fixed_window(state)))
        and not any(side.is_reserved(week) for side in states)
    ]
    if not weeks:
        raise UsageError(
            f"No week of {span(list(asked)) if asked else 'the workspace'} can be compared on. "
            "That takes a built week that is not small, after others, and after any that an "
            "encoder was trained on.",
            "See `tagdrift status`, and build or name other weeks.",
        )
    return weeks if asked else weeks[-DEFAULT_WEEKS:]


@retry_on_swap
def _trial(workspace: Workspace, week: Week) -> _Trial:
    state = WorkspaceState(workspace)
    weeks = [*weeks_seen(state, week, state.methods[KNN]), week]
    require_current(state, weeks, FILTER)
    for stage in (ENCODE, DRAFT):
        for needed in filter(partial(stage.is_stale, state), weeks):
            stage.run(workspace, needed)
    return _score(WorkspaceState(workspace), week)


def _score(state: WorkspaceState, week: Week) -> _Trial:
    options, history, started = state.methods[KNN], _history(state, week), time.perf_counter()
    window = window_before(state, week, options)
    if stored := stored_ranker(state, window[-1]):
        model, fit_seconds = load_ranker(state.workspace, stored), stored.seconds
    else:
        drafts = {
            str(other): drafts_in(state, other, _filtered(state, other).files["posts"])
            for other in window
        }
        model, fit_seconds = learn(options, history, drafts), time.perf_counter() - started

    backtest = Backtest(ranking(options, history, model, remember=True), history.posts)
    test = EvaluationSet.sample(*_encoded(state, week), state.settings.evaluation.max_posts)
    results = score([backtest.under(METHODS[method].protocol) for method in _METHODS], test)
    recalls = [recall_by_post(result.outcomes, max(CUTOFFS)) for result in results]
    return _Trial(np.column_stack(recalls), fit_seconds, sum(result.seconds for result in results))


def _history(state: WorkspaceState, week: Week) -> History:
    """A stored shard could be served, so a candidate's are never written."""
    options = state.methods[KNN]
    weeks, window = weeks_seen(state, week, options), window_before(state, week, options)
    if not any(INDEX.is_stale(state, other) for other in weeks):
        return history_before(state, week, options)
    posts, vectors = zip(*(_encoded(state, other) for other in weeks), strict=True)
    return history_in_memory(pl.concat(posts), vectors, state.settings, len(weeks) - len(window))


def _encoded(state: WorkspaceState, week: Week) -> tuple[pl.DataFrame, NDArray[np.float16]]:
    filtered, encoded = _filtered(state, week), ENCODE.result(state, week)
    if not encoded or ENCODE.is_stale(state, week):
        raise InputsChanged
    store = state.workspace.week(week)
    return with_its_words(store, filtered, load_posts(store, filtered)), load_vectors(
        store, encoded
    )


def _filtered(state: WorkspaceState, week: Week) -> Filtered:
    if not (filtered := FILTER.result(state, week)):
        raise InputsChanged
    return filtered


def _side(workspace: Workspace, recalls: dict[str, Resampled], trials: Sequence[_Trial]) -> Side:
    state = WorkspaceState(workspace)
    seconds_per_post = encoding_seconds(state, state.started_weeks)
    rates = (trial.recalls.size / trial.ranking_seconds for trial in trials)
    return Side(
        encoder=state.settings.encoder.model,
        ranker=state.settings.knn.ranker,
        recall_at_5={method: recall.value for method, recall in recalls.items()},
        posts_encoded_per_second=1 / seconds_per_post if seconds_per_post else None,
        fit_seconds=fmean(trial.fit_seconds for trial in trials),
        posts_ranked_per_second=median(rates),
    )
