from tagdrift.errors import TagdriftError, WorkspaceError
from tagdrift.ledger.entries import pending_requests
from tagdrift.privacy.erasure.carry_out import alert_if_incomplete, finish_pending
from tagdrift.storage.locks import is_held
from tagdrift.tasks.policy import current_workspace, stage_task
from tagdrift.tracking.purge import purge_mlflow


@stage_task
def finish_erasures() -> list[TagdriftError]:
    """Carries out the requests that are queued or were killed, and returns those that fail."""
    workspace = current_workspace()
    queued = pending_requests(workspace)
    for receipt in finish_pending(workspace, purge_mlflow):
        alert_if_incomplete(workspace, receipt)
    if is_held(workspace.receipts().writer_lock):
        return []  # another process is at them, and answers for them
    return [
        WorkspaceError(
            f"Erasure {request} could not be finished, so its posts may still be stored.",
            "Mend the cause given above, and run again.",
        )
        for request in pending_requests(workspace)
        if request in queued
    ]
