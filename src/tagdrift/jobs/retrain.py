"""Retraining the baselines that a week is scored with, and training an encoder once."""

from collections.abc import Collection, Sequence

from tagdrift.errors import ModelError, RetrainingFailed, UsageError
from tagdrift.jobs.model_upkeep import drop_model, drop_outdated_models, drop_unused
from tagdrift.jobs.models import TrainedModel, trained_model
from tagdrift.predictors.options import FEWEST_NEURAL_POSTS, BaselineOptions, LinearOptions
from tagdrift.stages import Stage
from tagdrift.storage.models import model_name, wanted_model
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span


def retrain_week(
    workspace: Workspace,
    week: Week,
    force: bool = False,
    methods: Collection[str] | None = None,
    afresh: bool = False,
) -> None:
    """Has a model ready for each baseline that is due to be scored, or for each one if `force`.

    A stored model of the same posts and options is kept, unless `afresh`.
    """
    drop_outdated_models(workspace)
    survey, failures = Survey(workspace), []
    for method in survey.methods_to_score(week, force, methods):
        options = workspace.settings.baselines.get(method)
        if not (options and survey.wanted_score(week, method)):
            continue
        window = survey.window(week, options)
        try:
            trained_model(workspace, options, window, force=afresh)
        except (ModelError, UsageError) as error:
            failures.append(RetrainingFailed(error.cause, error.remedy))
            continue
        if scored := survey.scored(week, method):
            former = scored.weeks[:-1]
            its_successor = survey.window(former[-1].shifted(1), options)
            if not its_successor or span(its_successor) != span(former):  # no week's window now
                drop_model(workspace, model_name(method, former))
    if failures:
        raise failures[0]


def plan_retraining(
    survey: Survey, weeks: Sequence[Week] | None, methods: Sequence[str]
) -> dict[Week, list[str]]:
    """Which of `methods` each week can be scored with. By default, the settings' and the newest."""
    baselines = survey.settings.baselines
    if unknown := [name for name in methods if name not in baselines]:
        raise UsageError(
            f"There is no baseline {unknown[0][:40]!r}.", f"Choose among {', '.join(baselines)}."
        )
    chosen = list(dict.fromkeys(methods or survey.settings.retrain.methods))
    if not chosen:
        raise UsageError("`retrain.methods` names no method.", "Name one with --methods.")
    candidates = weeks or survey.full_weeks()[-1:]
    plan: dict[Week, list[str]] = {}
    for method in chosen:
        scorable = [
            week
            for week in candidates
            if survey.wanted_score(week, method)
            and not survey.is_final(survey.scored(week, method))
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


def check_base_model(workspace: Workspace, options: BaselineOptions) -> None:
    """Loads the model that training would start from, so that a wrong one is refused at once."""
    if not isinstance(options, LinearOptions):
        from tagdrift.jobs.fine_tune import base_network

        base_network(workspace, options)


def encoder_weeks(survey: Survey, weeks: Sequence[Week]) -> list[Week]:
    """Those of `weeks` that an encoder is trained on, if they are fit for it."""
    if unbuilt := [week for week in weeks if survey.is_stale(week, Stage.FILTER)]:
        raise UsageError(f"{unbuilt[0]} is not up to date.", "Run `tagdrift run` first.")
    if (posts := survey.posts_in(weeks)) < FEWEST_NEURAL_POSTS:
        raise UsageError(
            f"{span(list(weeks))} has {posts} posts, and an encoder needs {FEWEST_NEURAL_POSTS}.",
            "Name more weeks. `tagdrift status` lists them.",
        )
    return list(filter(survey.has_posts, weeks))


def train_encoder(workspace: Workspace, weeks: Sequence[Week]) -> TrainedModel:
    """The classifier of `weeks`, under a name that no other training will take over."""
    survey, options = Survey(workspace), workspace.settings.classifier
    weeks = encoder_weeks(survey, weeks)
    family = model_name("encoder", weeks)
    name = f"{family}-{wanted_model(survey, options, weeks)[:6]}"
    model = trained_model(workspace, options, weeks, as_encoder=name)
    others = (other for other in workspace.model_names() if other != name)
    drop_unused(workspace, [other for other in others if other.startswith(f"{family}-")])
    return model
