from tagdrift.jobs.evaluate import evaluate_week
from tagdrift.tasks.policy import current_workspace, gpu_turn, stage_task
from tagdrift.weeks import Week


@stage_task
def evaluate(week: Week, force: bool) -> None:
    """Scores each method on the week, from the weeks before it."""
    workspace = current_workspace()
    with gpu_turn(workspace):
        evaluate_week(workspace, week, force)
