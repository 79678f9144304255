from dataclasses import replace

from tagdrift.alerts import send_alert
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.week_alerts import week_alerts
from tagdrift.tasks.policy import current_workspace, stage_task
from tagdrift.tracking.servers import find_servers
from tagdrift.weeks import Week


@stage_task
def check_week(week: Week) -> None:
    """Alerts if the week never came, or if its posts or its recall fell sharply."""
    workspace = current_workspace()
    link = find_servers(workspace).flow_run_link(workspace.flow_run)
    for alert in week_alerts(WorkspaceState(workspace), week):
        send_alert(workspace.settings.alerts, replace(alert, link=link))
