from tagdrift.jobs import encode_parts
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


@stage_task
def split(week: Week, most_posts: int, afresh: bool) -> list[range]:
    """Cuts the posts that have no vector yet, or all of them if `afresh`, into ranges of rows."""
    workspace = current_workspace()
    if afresh:
        forget_vectors(workspace, week)
    return encode_parts.split_week(workspace, week, most_posts)


@stage_task
def encode_part(week: Week, rows: range) -> None:
    """Encodes some of the week's rows, while other workers encode the rest."""
    encode_parts.encode_part(current_workspace(), week, rows)
