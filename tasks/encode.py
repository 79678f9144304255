from tagdrift.jobs.encode import encode_posts
from tagdrift.stages import Stage
from tagdrift.storage.survey import Survey
from tagdrift.tasks.policy import current_workspace, gpu_turn, stage_task
from tagdrift.weeks import Week


@stage_task
def encode(week: Week, force: bool) -> None:
    """Encodes the week's posts that have no vector yet."""
    workspace = current_workspace()
    if force or Survey(workspace).is_stale(week, Stage.ENCODE):
        with gpu_turn(workspace):
            encode_posts(workspace, week, force)
