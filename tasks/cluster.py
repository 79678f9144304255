"""The tasks that let several workers encode one week."""

from tagdrift.pipeline import cluster
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.tasks.policy import current_workspace, stage_task
from tagdrift.weeks import Week


@stage_task
def split(week: Week, most_posts: int, afresh: bool) -> list[range]:
    """Cuts the posts that have no vector yet, or all of them if `afresh`, into ranges of rows."""
    workspace = current_workspace()
    if afresh:
        ENCODE.clear_cache(workspace, week)
    return cluster.split_week(workspace, week, most_posts)


@stage_task
def encode_part(week: Week, rows: range) -> None:
    """Encodes some of the week's rows, while other workers encode the rest."""
    cluster.encode_part(current_workspace(), week, rows)
