from tagdrift.jobs.index import index_posts
from tagdrift.tasks.policy import current_workspace, gpu_turn, stage_task
from tagdrift.weeks import Week


@stage_task
def index(week: Week, force: bool) -> None:
    """Builds the week's FAISS shards."""
    workspace = current_workspace()
    with gpu_turn(workspace):
        index_posts(workspace, week, force)
