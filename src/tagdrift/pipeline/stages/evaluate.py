"""The evaluate stage: each method predicts a week from the weeks before it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING

from tagdrift.digests import digest
from tagdrift.evaluation.options import METRICS_VERSION
from tagdrift.methods.options import KNN, KNN_LIVE, RANKER_VERSION
from tagdrift.methods.registry import METHODS
from tagdrift.pipeline.descriptions import completion_scores, describing
from tagdrift.pipeline.stage import Stage, differs
from tagdrift.pipeline.stages.draft import drafts_file, drafts_in
from tagdrift.pipeline.stages.filter import posts_in
from tagdrift.pipeline.stages.fit import FIT, ranker_through, stored_ranker
from tagdrift.pipeline.stages.index import INDEX, indexes_of
from tagdrift.pipeline.state import WorkspaceState, per_state
from tagdrift.pipeline.windows import (
    Windowed,
    digests_of,
    is_final,
    outlasts_pruning,
    weeks_seen,
    window_before,
)
from tagdrift.storage.store import Writer, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

if TYPE_CHECKING:
    from tagdrift.evaluation.evaluator import EvaluationSet, FittedMethod, WrittenOut
    from tagdrift.methods.interface import Predictor


class Scored(Windowed, frozen=True):
    method: str
    encoder: str | None = None
    parameters: dict[str, str | int | float]
    metrics: dict[str, float]
    metrics_version: int = 1
    drafts: str | None = None  # the file that the written-out metrics are of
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
        if scored and (_has_todays_settings(state, scored) or is_final(state, scored))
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
    inputs = INDEX.files(state, [*weeks_seen(state, week, options), week])
    if not (window and inputs):
        return None
    learnt = [_learnt_from(state, week, window[-1])] if options.is_learned else []
    return digest(inputs, score_settings(state)[method], *learnt)


@per_state
def _learnt_from(state: WorkspaceState, week: Week, previous: Week) -> tuple[object, ...]:
    ranked = stored_ranker(state, previous)
    model = ranked.files.get("weights") if ranked else FIT.fingerprint(state, previous)
    return model, digests_of(state, [*weeks_seen(state, week, state.methods[KNN]), week])


def _has_todays_settings(state: WorkspaceState, scored: Scored) -> bool:
    """An earlier release's ranker had settings of its own. Its scores show until the next run."""
    if scored.settings == score_settings(state)[scored.method]:
        return True
    earlier = (_digest(state, scored.parameters, version) for version in range(1, RANKER_VERSION))
    return state.methods[scored.method].is_learned and scored.settings in earlier


@per_state
def score_settings(state: WorkspaceState) -> dict[str, str]:
    """For each method, a digest of the settings that its scores depend on."""
    return {
        name: _digest(state, options.model_dump(), *options.code_version)
        for name, options in state.methods.items()
    }


def _digest(state: WorkspaceState, parameters: Mapping[str, object], *code_version: int) -> str:
    shared = state.settings.model_dump(include={"filter", "evaluation"})
    shared["search"] = state.settings.search.identity
    return digest(parameters, shared, state.encoder, *code_version)


def methods_to_score(
    state: WorkspaceState, week: Week, force: bool = False, among: Iterable[str] | None = None
) -> list[str]:
    weekly = state.settings.methods

    def is_due(method: str) -> bool:
        scored, settings = score_of(state, week, method), score_settings(state)[method]
        if outlasts_pruning(state, scored, settings) or is_final(state, scored):
            return False
        # No fingerprint covers these, or a score that was made on request would go with them.
        measured = METRICS_VERSION, drafts_file(state, week)
        if scored and method in weekly and (scored.metrics_version, scored.drafts) != measured:
            return True
        return force or differs(scored, score_fingerprint(state, week, method))

    return list(filter(is_due, among or weekly))


def _score_week(state: WorkspaceState, week: Week, methods: list[str]) -> None:
    import polars as pl

    from tagdrift.evaluation.evaluator import EvaluationSet, WrittenOut
    from tagdrift.evaluation.protocols import Backtest
    from tagdrift.storage.tables import load_posts, load_vectors

    store, limit = state.workspace.week(week), state.settings.evaluation.max_posts
    indexed = indexes_of(state, [week])[week]
    posts = load_posts(store, indexed)
    test = EvaluationSet.sample(posts, load_vectors(store, indexed), limit)
    written = WrittenOut.among(posts, drafts_in(state, week, indexed.files["posts"]), limit)

    @cache
    def uses_in(other: Week) -> "pl.DataFrame":
        (found,) = indexes_of(state, [other]).values()
        return load_posts(state.workspace.week(other), found, columns=["created_at", "hashtags"])

    # The methods of one table of the settings share a model and its features.
    for _, group in groupby(methods, lambda method: METHODS[method].table or method):
        writer, together = Writer(store), list(group)
        with _predictor(state, week, together) as predictor:
            if predictor is None:  # it stays due: training is another job, which holds no lock
                continue
            seen = weeks_seen(state, week, state.methods[together[0]])
            backtest = Backtest(predictor, pl.concat(map(uses_in, seen)))
            for method in together:
                fitted = backtest.under(METHODS[method].protocol)
                more = completion_scores(state, week, predictor) if method == KNN_LIVE else {}
                _publish(state, writer, week, method, fitted, test, written, more)
                writer = Writer(store)  # which times the next


@contextmanager
def _predictor(
    state: WorkspaceState, week: Week, methods: list[str]
) -> Iterator["Predictor | None"]:
    from tagdrift.pipeline.history import history_before
    from tagdrift.pipeline.training.baselines import current_model

    entry, options = METHODS[methods[0]], state.methods[methods[0]]
    window = window_before(state, week, options)
    if options.is_trained:
        trained = current_model(state, state.settings.baselines[methods[0]], window)
        yield trained.predictor if trained else None
    elif options.is_learned and (model := ranker_through(state, window[-1])):
        from tagdrift.methods.ranker.model import LearnedRanker

        with describing(state, week) as extractor:
            yield LearnedRanker(extractor, model)
    else:
        sees_own_week = any(METHODS[method].sees_own_week for method in methods)
        yield entry.predictor_class(
            history_before(state, week, options, sees_own_week), options.fallback
        )


def _publish(
    state: WorkspaceState,
    writer: Writer,
    week: Week,
    method: str,
    fitted: "FittedMethod",
    test: "EvaluationSet",
    written: "WrittenOut",
    more_metrics: dict[str, float],
) -> None:
    from tagdrift.evaluation.evaluator import (
        calibration,
        calibration_error,
        score,
        written_out_metrics,
    )

    options = state.methods[method]
    weeks = [*weeks_seen(state, week, options), week]
    (result,), (typed,) = score([fitted], test), score([fitted], written)
    metrics, bins = result.metrics | written_out_metrics(typed.outcomes) | more_metrics, []
    if options.is_learned:
        bins = calibration(result.predictions, test.truth)
        kinds = {"": bins, "_written_out": calibration(typed.predictions, written.used)}
        metrics |= {
            f"calibration_error{kind}": calibration_error(found)
            for kind, found in kinds.items()
            if found
        }
    manifest = Scored(
        fingerprint=str(score_fingerprint(state, week, method)),
        weeks=weeks,
        inputs=digests_of(state, weeks) if options.is_learned else {},
        method=method,
        encoder=state.settings.encoder.model,
        settings=score_settings(state)[method],
        parameters=options.model_dump(),
        metrics=metrics,
        metrics_version=METRICS_VERSION,
        drafts=drafts_file(state, week),
        calibration=list(bins),
    )
    writer.publish(
        score_name(method),
        manifest,
        lambda: score_fingerprint(WorkspaceState(state.workspace), week, method),
    )
