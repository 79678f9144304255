"""The retrain stage: each baseline is trained on the weeks before a week."""

from collections.abc import Collection, Sequence

from tagdrift.errors import ModelError, RetrainingFailed, UsageError
from tagdrift.methods.options import FEWEST_NEURAL_POSTS
from tagdrift.pipeline.stage import Stage
from tagdrift.pipeline.stages.evaluate import methods_to_score, score_fingerprint, score_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import drop_model, drop_outdated_models, model_name
from tagdrift.pipeline.windows import full_weeks, is_final, window_before
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span


class Retrain(Stage):
    """Its models have stores of their own, so that training holds no week's lock."""

    name = "retrain"

    def is_stale(self, state: WorkspaceState, week: Week) -> bool:
        return False  # a model is wanted only for a score, which is then stale itself

    def run(
        self,
        workspace: Workspace,
        week: Week,
        force: bool = False,
        methods: Collection[str] | None = None,
        afresh: bool = False,
    ) -> None:
        """Has a model ready for each baseline that is due to be scored, or for each one if `force`.

        A stored model of the same posts and options is kept, unless `afresh`.
        """
        from tagdrift.pipeline.training.baselines import trained_model

        drop_outdated_models(workspace)
        state, failures = WorkspaceState(workspace), []
        for method in methods_to_score(state, week, force, methods):
            options = workspace.settings.baselines.get(method)
            if not (options and score_fingerprint(state, week, method)):
                continue
            window = window_before(state, week, options)
            try:
                trained_model(workspace, options, window, force=afresh)
            except (ModelError, UsageError) as error:
                failures.append(RetrainingFailed(error.cause, error.remedy))
                continue
            if scored := score_of(state, week, method):
                former = scored.weeks[:-1]
                its_successor = window_before(state, former[-1].shifted(1), options)
                if not its_successor or span(its_successor) != span(former):  # no week's window now
                    drop_model(workspace, model_name(method, former))
        if failures:
            raise failures[0]


RETRAIN = Retrain()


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
