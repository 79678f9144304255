from tagdrift.jobs.prune import prune_weeks, weeks_to_prune
from tagdrift.storage.survey import Survey
from tagdrift.tasks.policy import current_workspace, stage_task


@stage_task
def prune() -> None:
    """Drops the posts and vectors of weeks older than the retention setting keeps."""
    workspace = current_workspace()
    if keep := workspace.settings.retention.weeks:
        prune_weeks(workspace, weeks_to_prune(Survey(workspace), keep))
