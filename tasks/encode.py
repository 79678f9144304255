from tagdrift.jobs.encode import encode_posts, forget_vectors
from tagdrift.tasks.policy import current_workspace, gpu_turn, stage_task
from tagdrift.weeks import Week


@stage_task
def encode(week: Week, force: bool, afresh: bool) -> None:
    """Encodes the week's posts that have no vector yet, or all of them if `afresh`."""
    workspace = current_workspace()
    if afresh:
        forget_vectors(workspace, week)
    with gpu_turn(workspace):
        encode_posts(workspace, week, force)
