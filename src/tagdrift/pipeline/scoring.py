"""Scoring methods on a week, from the weeks before it."""

from functools import cache, partial

from tagdrift.evaluation.calibration import calibration, calibration_error
from tagdrift.evaluation.evaluator import metrics, outcomes, questions
from tagdrift.evaluation.options import CUTOFFS, METRICS_VERSION
from tagdrift.evaluation.protocols import DayByDay, TextOnly
from tagdrift.methods.interface import History, Predictor
from tagdrift.methods.options import KNN, KNN_DAILY, KNN_METHODS, BaselineOptions, LearnedOptions
from tagdrift.methods.registry import fit, rankings
from tagdrift.pipeline.history import history_of
from tagdrift.pipeline.scores import Scored, score_fingerprint, score_name, score_settings
from tagdrift.pipeline.stages.fit import ranker_through
from tagdrift.pipeline.stages.index import indexes_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.baselines import current_model
from tagdrift.pipeline.windows import digests_of, window_before
from tagdrift.storage.store import ArtifactStore, Writer
from tagdrift.storage.tables import load_posts, load_vectors
from tagdrift.weeks import Week


def score_week(state: WorkspaceState, writer: Writer, week: Week, methods: list[str]) -> None:
    scorable = [method for method in methods if score_fingerprint(state, week, method)]
    writer.retract(*(score_name(method) for method in methods if method not in scorable))
    of_knn = [method for method in scorable if method in KNN_METHODS]
    if of_knn:
        _score_knn(state, writer.store, week, of_knn)
    history = cache(partial(history_of, state))  # methods with one window share it
    for method in (method for method in scorable if method not in of_knn):
        options, timed = state.methods[method], Writer(writer.store)
        window = window_before(state, week, options)
        if not isinstance(options, BaselineOptions):
            _record(state, timed, week, method, fit(options, history(*window)), history(*window))
        # With no model it stays due: training is another job, which holds no week's lock.
        elif model := current_model(state, options, window):
            _record(state, timed, week, method, model.predictor, history(*window))


def _score_knn(state: WorkspaceState, store: ArtifactStore, week: Week, methods: list[str]) -> None:
    """Its three methods share a window and weights."""
    timed, options = Writer(store), state.settings.knn.method
    window = window_before(state, week, options)
    through = history_of(state, *window, week)
    earlier = through.before(sum(each.posts for each in indexes_of(state, window).values()))
    as_of = rankings(options, through, ranker_through(state, window[-1], earlier))
    weekly = cache(partial(as_of, earlier.posts.height))
    for method in methods:
        if method == KNN_DAILY:
            weekly.cache_clear()  # at a million posts, its evidence takes gigabytes
            _record(state, timed, week, method, DayByDay(through, as_of), earlier)
        else:
            _record(
                state,
                timed,
                week,
                method,
                weekly() if method == KNN else TextOnly(weekly()),
                earlier,
            )
        timed = Writer(store)


def _record(
    state: WorkspaceState,
    writer: Writer,
    week: Week,
    method: str,
    predictor: Predictor,
    history: History,
) -> None:
    options, fingerprint = state.methods[method], score_fingerprint(state, week, method)
    weeks = [*window_before(state, week, options), week]
    indexes = indexes_of(state, weeks)
    stored = writer.store, indexes[week]
    limit, is_learned = state.settings.evaluation.max_posts, isinstance(options, LearnedOptions)
    queries, truth = questions(load_posts(*stored), load_vectors(*stored), limit)
    predicted = predictor.predict(queries, max(CUTOFFS))
    figures = metrics(outcomes(predicted, truth, seen=history.hashtags["hashtag"]))
    bins = calibration(predicted, truth) if is_learned else []
    manifest = Scored(
        fingerprint=str(fingerprint),
        weeks=weeks,
        inputs=digests_of(indexes) if is_learned else {},
        method=method,
        encoder=state.settings.encoder.model,
        settings=score_settings(state)[method],
        parameters=options.model_dump(),
        metrics=figures | ({"calibration_error": calibration_error(bins)} if bins else {}),
        metrics_version=METRICS_VERSION,
        calibration=list(bins),
    )
    writer.publish(score_name(method), manifest, partial(_wanted_now, state, week, method))


def _wanted_now(state: WorkspaceState, week: Week, method: str) -> str | None:
    return score_fingerprint(WorkspaceState(state.workspace), week, method)
