from dataclasses import replace

from tagdrift.jobs.alerts import send_alert, week_alerts
from tagdrift.storage.servers import find_servers
from tagdrift.storage.survey import Survey
from tagdrift.tasks.policy import current_workspace, stage_task
from tagdrift.weeks import Week


@stage_task
def check_week(week: Week) -> None:
    """Alerts if the week never came, or if its posts or its recall fell sharply."""
    workspace = current_workspace()
    link = find_servers(workspace).flow_run_link(workspace.flow_run)
    for alert in week_alerts(Survey(workspace), week):
        send_alert(workspace, replace(alert, link=link))
