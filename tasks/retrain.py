from tagdrift.jobs import retrain as jobs
from tagdrift.tasks.policy import current_workspace, gpu_turn, stage_task
from tagdrift.weeks import Week


@stage_task
def retrain(
    week: Week, force: bool, methods: list[str] | None = None, afresh: bool = False
) -> None:
    """Trains each baseline on the weeks before this one, unless it has that model already."""
    workspace = current_workspace()
    with gpu_turn(workspace):
        jobs.retrain_week(workspace, week, force, methods, afresh)


@stage_task
def fine_tune_encoder(weeks: list[Week]) -> str:
    """Trains the classifier on the weeks, and returns its folder within the workspace."""
    workspace = current_workspace()
    with gpu_turn(workspace):
        return workspace.portable(jobs.train_encoder(workspace, weeks).encoder_folder())
