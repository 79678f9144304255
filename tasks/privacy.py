"""The tasks that follow the platforms' deletions, and carry out erasures."""

import logging
from functools import partial

from tagdrift.alerts import Alert
from tagdrift.errors import TagdriftError, WorkspaceError
from tagdrift.ledger.entries import pending_requests
from tagdrift.privacy.compliance.follow import Implausible, Report, follow_notices, follow_platform
from tagdrift.privacy.erasure.carry_out import alert_if_incomplete, carry_out, finish_pending
from tagdrift.storage.locks import is_held
from tagdrift.tasks.data import x_token
from tagdrift.tasks.policy import alert_about_run, current_workspace, stage_task
from tagdrift.tracking.purge import purge_mlflow

log = logging.getLogger(__name__)


@stage_task
def follow(platform: str | None, max_share: float | None = None) -> Report:
    """Hides, restores and queues for erasure what a platform says or, for None, the streams."""
    workspace = current_workspace()
    if platform:
        report = follow_platform(workspace, platform, partial(x_token, workspace), max_share)
    else:
        report = follow_notices(workspace, max_share)
    log.info("%s", report)
    if isinstance(report.stop, Implausible):
        text = f"{report.stop.cause} {report.stop.remedy}"
        alert_about_run(workspace, workspace.flow_run, Alert("compliance_stopped", text))
    return report


@stage_task
def erase(request: str) -> None:
    """Carries out a queued request. What took hours to make is not deleted unasked, but alerted."""
    workspace = current_workspace()
    receipt = carry_out(workspace, request, purge_mlflow)
    log.info("Erasure %s: %s, %s posts.", request, receipt.outcome, f"{receipt.posts:,}")
    alert_if_incomplete(workspace, receipt)


@stage_task
def finish_erasures() -> list[TagdriftError]:
    """Carries out the requests that are queued or were killed, and returns those that fail."""
    workspace = current_workspace()
    queued = pending_requests(workspace)
    for receipt in finish_pending(workspace, purge_mlflow):
        alert_if_incomplete(workspace, receipt)
    if is_held(workspace.receipts().writer_lock):
        return []  # another process is working on them, and reports its own failures
    return [
        WorkspaceError(
            f"Erasure {request} could not be finished, so its posts may still be stored.",
            "Fix the cause given above, and run again.",
        )
        for request in pending_requests(workspace)
        if request in queued
    ]
