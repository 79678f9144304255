"""Retraining baselines, or training an encoder, when a command asks for it."""

from collections.abc import Sequence
from functools import partial

from tagdrift.errors import UsageError
from tagdrift.methods.options import FEWEST_NEURAL_POSTS
from tagdrift.pipeline.stages.evaluate import score_fingerprint, score_of
from tagdrift.pipeline.stages.filter import FILTER, has_posts, posts_in
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.baselines import TrainedModel, trained_model
from tagdrift.pipeline.training.cleanup import drop_unused
from tagdrift.pipeline.training.store import model_name, wanted_model
from tagdrift.pipeline.windows import full_weeks, is_final
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span


def plan_retraining(
    state: WorkspaceState, weeks: Sequence[Week] | None, methods: Sequence[str]
) -> dict[Week, list[str]]:
    """Which of `methods` each week can be scored with. By default, the settings' and the newest."""
    baselines = state.settings.baselines
    if unknown := [name for name in methods if name not in baselines]:
        raise UsageError(
            f"There is no baseline {unknown[0][:40]!r}.", f"Choose among {', '.join(baselines)}."
        )
    chosen = list(dict.fromkeys(methods or state.settings.retrain.methods))
    if not chosen:
        raise UsageError("`retrain.methods` names no method.", "Name one with --methods.")
    candidates = weeks or full_weeks(state)[-1:]
    plan: dict[Week, list[str]] = {}
    for method in chosen:
        scorable = [
            week
            for week in candidates
            if score_fingerprint(state, week, method)
            and not is_final(state, score_of(state, week, method))
        ]
        if not scorable:
            raise UsageError(
                f"No week of {span(list(weeks)) if weeks else 'the workspace'} can be scored with "
                f"{method}. That takes a built week after others, with {FEWEST_NEURAL_POSTS} posts "
                "for a neural method, and after any that the encoder was trained on.",
                "See `tagdrift status`, and build or name other weeks.",
            )
        for week in scorable:
            plan.setdefault(week, []).append(method)
    return dict(sorted(plan.items()))


def encoder_weeks(state: WorkspaceState, weeks: Sequence[Week]) -> list[Week]:
    """Those of `weeks` that an encoder is trained on, if they are fit for it."""
    if unbuilt := [week for week in weeks if FILTER.is_stale(state, week)]:
        raise UsageError(f"{unbuilt[0]} is not up to date.", "Run `tagdrift run` first.")
    if (posts := posts_in(state, weeks)) < FEWEST_NEURAL_POSTS:
        raise UsageError(
            f"{span(list(weeks))} has {posts} posts, and an encoder needs {FEWEST_NEURAL_POSTS}.",
            "Name more weeks. `tagdrift status` lists them.",
        )
    return list(filter(partial(has_posts, state), weeks))


def train_encoder(workspace: Workspace, weeks: Sequence[Week]) -> TrainedModel:
    """The classifier of `weeks`, under a name that no other training will take over."""
    state, options = WorkspaceState(workspace), workspace.settings.classifier
    weeks = encoder_weeks(state, weeks)
    family = model_name("encoder", weeks)
    name = f"{family}-{wanted_model(state, options, weeks)[:6]}"
    model = trained_model(workspace, options, weeks, as_encoder=name)
    others = (other for other in workspace.model_names() if other != name)
    drop_unused(workspace, [other for other in others if other.startswith(f"{family}-")])
    return model
