from prefect import get_run_logger

from tagdrift.errors import SourceError
from tagdrift.jobs.hydrate import hydrate_sources
from tagdrift.tasks.policy import current_workspace, stage_task


@stage_task
def hydrate(files: bool, force: bool) -> list[SourceError]:
    """Takes in new and changed files, and returns the errors of those that were refused."""
    refused = hydrate_sources(current_workspace(), force) if files else []
    for error in refused:
        get_run_logger().error("%s", error)
    return refused
