from tagdrift.operations.prune import prune_weeks, weeks_to_prune
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.tasks.policy import current_workspace, stage_task


@stage_task
def prune() -> None:
    """Drops the posts and vectors of weeks older than the retention setting keeps."""
    workspace = current_workspace()
    if keep := workspace.settings.retention.weeks:
        prune_weeks(workspace, weeks_to_prune(WorkspaceState(workspace), keep))
