"""The evaluate stage: each method predicts a week from the weeks before it."""

from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from itertools import groupby
from typing import TYPE_CHECKING

from tagdrift.digests import digest
from tagdrift.evaluation.options import METRICS_VERSION
from tagdrift.methods.registry import METHODS
from tagdrift.pipeline.stage import Stage, differs
from tagdrift.pipeline.stages.filter import posts_in
from tagdrift.pipeline.stages.fit import ranker_through
from tagdrift.pipeline.stages.index import INDEX, digests_of, indexes_of, small_in
from tagdrift.pipeline.state import WorkspaceState, per_state
from tagdrift.pipeline.windows import Windowed, is_final, outlasts_pruning, window_before
from tagdrift.storage.store import Writer, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

if TYPE_CHECKING:
    from tagdrift.evaluation.evaluator import FittedMethod

_DAILY_TABLES = {method.table for method in METHODS.values() if method.protocol == "daily"}


class Scored(Windowed, frozen=True):
    method: str
    encoder: str | None = None
    parameters: dict[str, str | int | float]
    metrics: dict[str, float]
    metrics_version: int = 1
    calibration: list[tuple[float, float, int]] = []  # mean score, share used, suggestions
    outlives_posts: bool = False  # made on request, by a model that an erasure has since reached


def score_name(method: str) -> str:
    return f"score.{method}"


class Evaluate(Stage):
    name = "evaluate"
    anonymous_results = score_name("*")

    def is_stale(self, state: WorkspaceState, week: Week) -> bool:
        return bool(methods_to_score(state, week))

    def results(self, state: WorkspaceState, week: Week) -> Mapping[str, Scored]:
        return {f"{self.name}.{method}": score for method, score in scores_of(state, week).items()}

    @retry_on_swap
    def run(
        self,
        workspace: Workspace,
        week: Week,
        force: bool = False,
        methods: list[str] | None = None,
    ) -> None:
        """With `methods`, scores just those, whether or not they are scored every week."""
        with workspace.week(week).writing() as writer:
            state = WorkspaceState(workspace)
            due = methods_to_score(state, week, force, methods)
            scorable = [method for method in due if score_fingerprint(state, week, method)]
            writer.retract(*(score_name(method) for method in due if method not in scorable))
            if scorable:
                _score_week(state, week, scorable)


EVALUATE = Evaluate()


def score_of(state: WorkspaceState, week: Week, method: str) -> Scored | None:
    return state.manifest(week, score_name(method), Scored)


def scores_of(state: WorkspaceState, week: Week) -> dict[str, Scored]:
    """By method: those of today's settings, and those that are final."""
    weekly = state.settings.methods
    stored = {method: score_of(state, week, method) for method in state.methods}
    return {
        method: scored
        for method, scored in stored.items()
        if scored and (scored.settings == score_settings(state)[method] or is_final(state, scored))
        # No run refreshes a baseline that was scored on request, so it shows while current.
        if method in weekly
        or scored.outlives_posts
        or not methods_to_score(state, week, among=[method])
    }


def score_fingerprint(state: WorkspaceState, week: Week, method: str) -> str | None:
    options = state.methods[method]
    window = window_before(state, week, options)
    if posts_in(state, window) < options.fewest_posts or state.is_reserved(week):
        return None
    inputs = INDEX.files(state, [*window, week])
    small = small_in(indexes_of(state, window)) if options.is_learned else []
    return digest(inputs, score_settings(state)[method], *small) if window and inputs else None


@per_state
def score_settings(state: WorkspaceState) -> dict[str, str]:
    """For each method, a digest of the settings that its scores depend on."""
    shared = state.settings.model_dump(include={"filter", "evaluation"})
    shared["search"] = state.settings.search.identity
    return {
        name: digest(options.model_dump(), shared, state.encoder, *options.code_version)
        for name, options in state.methods.items()
    }


def methods_to_score(
    state: WorkspaceState, week: Week, force: bool = False, among: Iterable[str] | None = None
) -> list[str]:
    weekly = state.settings.methods

    def is_due(method: str) -> bool:
        scored, settings = score_of(state, week, method), score_settings(state)[method]
        if outlasts_pruning(state, scored, settings) or is_final(state, scored):
            return False
        if scored and method in weekly and scored.metrics_version < METRICS_VERSION:
            return True
        return force or differs(scored, score_fingerprint(state, week, method))

    return list(filter(is_due, among or weekly))


def _score_week(state: WorkspaceState, week: Week, methods: list[str]) -> None:
    from tagdrift.evaluation.evaluator import FittedMethod
    from tagdrift.evaluation.protocols import Backtest
    from tagdrift.pipeline.history import history_of
    from tagdrift.pipeline.training.baselines import current_model

    store = state.workspace.week(week)
    history = lru_cache(1)(partial(history_of, state))  # methods with one window share it

    def score_baseline(method: str, window: list[Week]) -> None:
        # With no model it stays due: training is another job, which holds no week's lock.
        if model := current_model(state, state.settings.baselines[method], window):
            writer, seen = Writer(store), history(*window).hashtags["hashtag"]
            _publish(state, writer, week, method, FittedMethod(model.predictor, seen))

    def score_protocols(methods: list[str], window: list[Week]) -> None:
        """Of one table of the settings, so that they share a model and its features."""
        writer, entry, options = Writer(store), METHODS[methods[0]], state.methods[methods[0]]
        through = history(*window, week) if entry.table in _DAILY_TABLES else history(*window)
        earlier = through.before(sum(index.posts for index in indexes_of(state, window).values()))
        model = ranker_through(state, window[-1], options, earlier)
        backtest = Backtest(options, model, earlier, through, entry.predictor_class)
        for method in methods:
            _publish(state, writer, week, method, backtest.under(METHODS[method].protocol))
            writer = Writer(store)  # which times the next

    for _, (first, *others) in groupby(methods, lambda method: METHODS[method].table or method):
        window = window_before(state, week, state.methods[first])
        if state.methods[first].is_trained:
            score_baseline(first, window)
        else:
            score_protocols([first, *others], window)


def _publish(
    state: WorkspaceState, writer: Writer, week: Week, method: str, fitted: "FittedMethod"
) -> None:
    from tagdrift.evaluation.evaluator import EvaluationSet, calibration, calibration_error, score
    from tagdrift.storage.tables import load_posts, load_vectors

    options, limit = state.methods[method], state.settings.evaluation.max_posts
    weeks = [*window_before(state, week, options), week]
    indexes = indexes_of(state, weeks)
    stored = writer.store, indexes[week]
    test = EvaluationSet.sample(load_posts(*stored), load_vectors(*stored), limit)
    (result,) = score([fitted], test)
    bins = calibration(result.predictions, test.truth) if options.is_learned else []
    manifest = Scored(
        fingerprint=str(score_fingerprint(state, week, method)),
        weeks=weeks,
        inputs=digests_of(indexes) if options.is_learned else {},
        method=method,
        encoder=state.settings.encoder.model,
        settings=score_settings(state)[method],
        parameters=options.model_dump(),
        metrics=result.metrics | ({"calibration_error": calibration_error(bins)} if bins else {}),
        metrics_version=METRICS_VERSION,
        calibration=list(bins),
    )
    writer.publish(
        score_name(method),
        manifest,
        lambda: score_fingerprint(WorkspaceState(state.workspace), week, method),
    )
