import logging

from tagdrift.privacy.erasure.carry_out import alert_if_incomplete, carry_out
from tagdrift.tasks.policy import current_workspace, stage_task
from tagdrift.tracking.purge import purge_mlflow

log = logging.getLogger(__name__)


@stage_task
def erase(request: str) -> None:
    """Carries out a queued request. What took hours to make is not deleted unasked, but alerted."""
    workspace = current_workspace()
    receipt = carry_out(workspace, request, purge_mlflow)
    log.info("Erasure %s: %s, %s posts.", request, receipt.outcome, f"{receipt.posts:,}")
    alert_if_incomplete(workspace, receipt)
