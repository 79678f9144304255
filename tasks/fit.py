from tagdrift.jobs.fit import fit_ranker
from tagdrift.tasks.policy import current_workspace, gpu_turn, stage_task
from tagdrift.weeks import Week


@stage_task
def fit(week: Week, force: bool) -> None:
    """Fits the ranker on the window that ends with the week."""
    workspace = current_workspace()
    with gpu_turn(workspace):
        fit_ranker(workspace, week, force)
