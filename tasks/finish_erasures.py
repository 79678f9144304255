from tagdrift.jobs.erasure.carry_out import alert_if_incomplete, finish_pending
from tagdrift.tasks.policy import current_workspace, stage_task
from tagdrift.tracking.purge import purge_mlflow


@stage_task
def finish_erasures() -> None:
    """Carries out the requests that are queued, or whose erasure was killed."""
    workspace = current_workspace()
    for receipt in finish_pending(workspace, purge_mlflow):
        alert_if_incomplete(workspace, receipt)
