"""The flows that train on request. Which model they start from is a setting."""

from pathlib import Path

from tagdrift.errors import RetrainingFailed
from tagdrift.flows.parameters import Weeks, WeeksOrNewest, weeks_unless
from tagdrift.flows.policy import deferred_failures, watched_flow
from tagdrift.methods.registry import BaselineName
from tagdrift.pipeline.stages.retrain import plan_retraining
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.tasks.policy import current_workspace
from tagdrift.tasks.stages import evaluate, fine_tune_encoder, retrain
from tagdrift.tasks.summary import show_result
from tagdrift.tasks.track import link_result, track, track_run
from tagdrift.tracking.mirror import Links
from tagdrift.weeks import Week, parse_weeks


@watched_flow("retrain", run_name="retrain {weeks}")
def retrain_baselines(
    weeks: WeeksOrNewest = "newest",
    methods: list[BaselineName] | None = None,
    force: bool = False,
) -> None:
    """Trains baselines on the weeks before each of these, and scores them on it.

    Args:
        weeks: The weeks to score: one, a date, a range such as 2021-W04..2021-W12, or newest.
        methods: By default, those of `retrain.methods` in the settings.
        force: Train again even if the same model is stored.
    """
    named = weeks_unless("newest", weeks)
    plan = plan_retraining(WorkspaceState(current_workspace()), named, methods or ())
    scored: dict[Week, Links | None] = {}
    with deferred_failures() as failures:
        try:
            for week, its_methods in plan.items():
                try:
                    retrain(week, force, its_methods)
                except RetrainingFailed as error:
                    failures.append(error)
                evaluate(week, force, its_methods)
                scored[week] = track(week)
        finally:
            track_run(scored)


@watched_flow("train-encoder", run_name="train-encoder {weeks}")
def train_encoder(weeks: Weeks) -> str:
    """Fine-tunes the classifier once on reserved weeks, to be frozen and used as the encoder.

    Args:
        weeks: The weeks to train on, such as 2021-W01..2021-W03. Only later ones can be scored.
    """
    folder = fine_tune_encoder(parse_weeks(weeks))
    track_run({})
    link_result("The training curves", "models", Path(folder).parent.name)
    text = f"To use it: `tagdrift run --encoder {folder}`"
    show_result(text, "trained-encoder", f"The encoder trained on {weeks}")
    return folder
