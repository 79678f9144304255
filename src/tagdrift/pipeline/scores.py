"""A week's stored scores, and which of them are due."""

from collections.abc import Iterable

from tagdrift.digests import digest
from tagdrift.evaluation.options import METRICS_VERSION
from tagdrift.methods.options import (
    FEWEST_NEURAL_POSTS,
    RANKER_VERSION,
    LearnedOptions,
    NeuralOptions,
)
from tagdrift.pipeline.stage import differs
from tagdrift.pipeline.stages.filter import posts_in
from tagdrift.pipeline.stages.index import INDEX, indexes_of
from tagdrift.pipeline.state import WorkspaceState, per_state
from tagdrift.pipeline.windows import (
    Windowed,
    files_of,
    is_final,
    outlasts_pruning,
    passed_over,
    window_before,
)
from tagdrift.weeks import Week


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


def score_of(state: WorkspaceState, week: Week, method: str) -> Scored | None:
    return state.manifest(week, score_name(method), Scored)


def scores_of(state: WorkspaceState, week: Week) -> dict[str, Scored]:
    """By method: those of today's settings, and those that are final."""
    stored = {method: score_of(state, week, method) for method in state.methods}
    return {
        method: scored
        for method, scored in stored.items()
        if scored and (scored.settings == score_settings(state)[method] or is_final(state, scored))
        # No run refreshes a baseline that was scored on request, so it shows while current.
        if method in state.settings.methods
        or scored.outlives_posts
        or not methods_to_score(state, week, among=[method])
    }


def score_fingerprint(state: WorkspaceState, week: Week, method: str) -> str | None:
    options = state.methods[method]
    window = window_before(state, week, options)
    is_short = isinstance(options, NeuralOptions) and posts_in(state, window) < FEWEST_NEURAL_POSTS
    if is_short or state.is_reserved(week):
        return None
    inputs = files_of(state, INDEX, [*window, week])
    small = passed_over(indexes_of(state, window)) if isinstance(options, LearnedOptions) else []
    return digest(inputs, score_settings(state)[method], *small) if window and inputs else None


@per_state
def score_settings(state: WorkspaceState) -> dict[str, str]:
    """For each method, a digest of the settings that its scores depend on."""
    shared = state.settings.model_dump(include={"filter", "evaluation"})
    shared["search"] = state.settings.search.identity
    digests = {}
    for name, method in state.methods.items():
        version = [RANKER_VERSION] if isinstance(method, LearnedOptions) else []
        digests[name] = digest(method.model_dump(), shared, state.encoder, *version)
    return digests


def methods_to_score(
    state: WorkspaceState, week: Week, force: bool = False, among: Iterable[str] | None = None
) -> list[str]:
    def is_due(method: str) -> bool:
        scored, is_weekly = score_of(state, week, method), method in state.settings.methods
        if outlasts_pruning(state, scored, score_settings(state)[method]) or is_final(
            state, scored
        ):
            return False
        lacks_metrics = bool(scored and is_weekly and scored.metrics_version < METRICS_VERSION)
        return force or lacks_metrics or differs(scored, score_fingerprint(state, week, method))

    return list(filter(is_due, among or state.settings.methods))
