from tagdrift.operations.repair import heal
from tagdrift.tasks.policy import current_workspace, stage_task


@stage_task
def check_files(everything: bool) -> None:
    """Checks the stored files that have changed, or all, and has the damaged ones made again."""
    heal(current_workspace(), everything)
