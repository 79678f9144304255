"""The tasks that follow the platforms' deletions, and carry out erasures."""

import logging
from functools import partial

from tagdrift.alerts import Alert
from tagdrift.errors import WorkspaceError
from tagdrift.ledger.entries import pending_requests
from tagdrift.privacy.compliance.follow import Implausible, Report, follow_notices, follow_platform
from tagdrift.privacy.erasure.carry_out import alert_if_incomplete, carry_out, finish_pending
from tagdrift.storage.locks import is_held
from tagdrift.tasks.data import x_token
from tagdrift.tasks.policy import (
    Refused,
    alert_about_run,
    current_workspace,
    failures_of,
    stage_task,
)
from tagdrift.tasks.summary import run_summary
from tagdrift.tracking.purge import purge_mlflow

log = logging.getLogger(__name__)


def follow(platform: str | None, max_share: float | None = None) -> Report:
    """Hides, restores and queues for erasure what a platform says or, for None, the streams.

    Its task fails if it had to stop, and the report says why.
    """
    workspace, reports = current_workspace(), []

    def follow() -> None:
        if platform:
            report = follow_platform(workspace, platform, partial(x_token, workspace), max_share)
        else:
            report = follow_notices(workspace, max_share)
        reports.append(report)
        log.info("%s", report)
        if isinstance(report.stop, Implausible):
            text = f"{report.stop.cause} {report.stop.remedy}"
            alert_about_run(workspace, workspace.flow_run, Alert("compliance_stopped", text))
        if report.stop:
            raise Refused.because(report.stop)

    failures_of(stage_task(follow))
    return reports[0]


@stage_task
def erase(request: str) -> None:
    """Carries out a queued request. What took hours to make is not deleted unasked, but alerted."""
    workspace = current_workspace()
    receipt = carry_out(workspace, request, purge_mlflow)
    log.info("Erasure %s: %s, %s posts.", request, receipt.outcome, f"{receipt.posts:,}")
    run_summary().paragraphs.append(receipt.summary)
    alert_if_incomplete(workspace, receipt)


@stage_task
def finish_erasures() -> None:
    """Carries out the requests that are queued or were killed, and fails last if one does."""
    workspace = current_workspace()
    queued = pending_requests(workspace)
    for receipt in finish_pending(workspace, purge_mlflow):
        alert_if_incomplete(workspace, receipt)
    if is_held(workspace.receipts().writer_lock):
        return  # another process is working on them, and reports its own failures
    if left := [request for request in pending_requests(workspace) if request in queued]:
        raise Refused.because(
            WorkspaceError(
                f"Erasure {left[0]} could not be finished, so its posts may still be stored.",
                "Fix the cause given above, and run again.",
            )
        )
