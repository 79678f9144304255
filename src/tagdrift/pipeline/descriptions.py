"""The ranker's view of a week and of all that it draws on, which fitting and scoring share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tagdrift.methods.options import KNN, LearnedOptions
from tagdrift.pipeline.stages.filter import FILTER, WRITTEN
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.windows import digests_of, weeks_seen
from tagdrift.weeks import Week

if TYPE_CHECKING:
    from tagdrift.methods.ranker.candidates import FeatureExtractor

_MOST_POSTS_KEPT = 300_000  # a larger state would take its gigabytes through the other stages


@dataclass(frozen=True)
class _View:
    weeks: list[tuple[Week, str]]  # with their digests, which cover the encoder
    settings: str
    extractor: "FeatureExtractor"


_last = threading.local()


@contextmanager
def describing(state: WorkspaceState, week: Week) -> Iterator["FeatureExtractor"]:
    """Its state holds the week too. The last one is used again, or grown if it is a week short."""
    options = state.methods[KNN]
    assert isinstance(options, LearnedOptions)
    weeks = list(digests_of(state, [*weeks_seen(state, week, options), week]).items())
    settings = options.model_dump_json() + state.settings.search.model_dump_json()
    view: _View | None = vars(_last).pop("view", None)
    if view and view.weeks != weeks[: len(view.weeks)]:
        view = None
    if not view or (view.weeks, view.settings) != (weeks, settings):
        view = _View(weeks, settings, _extractor(state, week, options, view))
    yield view.extractor
    if len(view.extractor.state) <= _MOST_POSTS_KEPT:
        _last.view = view


def completion_scores(state: WorkspaceState, week: Week, ranker: object) -> dict[str, float]:
    """From the learned ranker's view of the week. No other ranker has one to lend."""
    from tagdrift.evaluation.completion import Keystrokes, completion_metrics
    from tagdrift.methods.ranker.model import LearnedRanker
    from tagdrift.storage.tables import load_posts

    store, filtered = state.workspace.week(week), FILTER.result(state, week)
    if not (isinstance(ranker, LearnedRanker) and filtered and WRITTEN in filtered.files):
        return {}
    written = load_posts(store, filtered, WRITTEN, [WRITTEN])[WRITTEN]
    return completion_metrics(ranker.state, Keystrokes.of(load_posts(store, filtered), written))


def forget_last() -> None:
    """For the end of a run or an erasure, so that a process that lives on keeps no post."""
    vars(_last).pop("view", None)


def _extractor(
    state: WorkspaceState, week: Week, options: LearnedOptions, shorter: _View | None
) -> "FeatureExtractor":
    from tagdrift.methods.ranker.candidates import FeatureExtractor
    from tagdrift.methods.ranker.state.feature_state import FeatureState
    from tagdrift.pipeline.history import history_before

    history = history_before(state, week, options, and_its_own=True)
    features = shorter.extractor.state if shorter else FeatureState()
    features.catch_up(history)
    return FeatureExtractor(features, history.search, options, remember=True)
