from tagdrift.jobs.evaluate import evaluate_methods, evaluate_week
from tagdrift.tasks.policy import current_workspace, gpu_turn, stage_task
from tagdrift.weeks import Week


@stage_task
def evaluate(week: Week, force: bool, methods: list[str] | None = None) -> None:
    """Scores each method, or just `methods`, on the week, from the weeks before it."""
    workspace = current_workspace()
    with gpu_turn(workspace):
        if methods:
            evaluate_methods(workspace, week, force, methods)
        else:
            evaluate_week(workspace, week, force)
