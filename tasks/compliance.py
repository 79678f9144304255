import logging
from functools import partial

from tagdrift.alerts import Alert, send_alert
from tagdrift.privacy.compliance.follow import Implausible, Report, follow_notices, follow_platform
from tagdrift.tasks.hydrate import x_token
from tagdrift.tasks.policy import current_workspace, stage_task
from tagdrift.tracking.servers import find_servers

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
        link = find_servers(workspace).flow_run_link(workspace.flow_run)
        text = f"{report.stop.cause} {report.stop.remedy}"
        send_alert(workspace.settings.alerts, Alert("compliance_stopped", text, link=link))
    return report
