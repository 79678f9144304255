"""The tasks that train on request."""

from tagdrift.pipeline.stages.evaluate import EVALUATE
from tagdrift.pipeline.stages.retrain import RETRAIN
from tagdrift.pipeline.training.on_request import train_encoder
from tagdrift.tasks.policy import current_workspace, gpu_turn, stage_task
from tagdrift.weeks import Week


@stage_task
def retrain(week: Week, force: bool, methods: list[str]) -> None:
    """Trains baselines on the weeks before this one. Unless forced, a stored model is kept."""
    workspace = current_workspace()
    with gpu_turn(workspace):
        RETRAIN.run(workspace, week, force, methods, afresh=force)


@stage_task
def evaluate(week: Week, force: bool, methods: list[str]) -> None:
    """Scores just these methods on the week."""
    workspace = current_workspace()
    with gpu_turn(workspace):
        EVALUATE.run(workspace, week, force, methods)


@stage_task
def fine_tune_encoder(weeks: list[Week]) -> str:
    """Trains the classifier on the weeks, and returns its folder within the workspace."""
    workspace = current_workspace()
    with gpu_turn(workspace):
        return workspace.portable(train_encoder(workspace, weeks).encoder_folder())
