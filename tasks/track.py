"""The tasks that record weeks and runs, and alert on them."""

from prefect.artifacts import create_markdown_artifact

from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import bad_rows, week_statuses
from tagdrift.pipeline.views import refresh_catalog
from tagdrift.pipeline.week_alerts import week_alerts
from tagdrift.tasks.artifacts import run_summary, week_summary
from tagdrift.tasks.policy import alert_about_run, current_workspace, stage_task
from tagdrift.tracking.catching_up import catch_up, despite_outage
from tagdrift.tracking.mirror import Links, mirror_week
from tagdrift.weeks import Week


@stage_task
def track(week: Week) -> Links | None:
    """Records the week in the catalog, in MLflow and as a Prefect artifact."""
    workspace, links = current_workspace(), None
    refresh_catalog(workspace)
    with despite_outage():
        links = mirror_week(workspace, week)
    (status,) = week_statuses(WorkspaceState(workspace), [week])
    create_markdown_artifact(
        week_summary(status, links), f"week-{week.lower()}", f"Funnel and scores of {week}"
    )
    return links


@stage_task
def track_run(built: dict[Week, Links | None]) -> None:
    """Extends the curves, catches MLflow up after an outage, and sums the run up."""
    workspace = current_workspace()
    refresh_catalog(workspace)
    catch_up(workspace)
    state = WorkspaceState(workspace)
    summary = run_summary(week_statuses(state, sorted(built)), built, bad_rows(state))
    create_markdown_artifact(summary, "latest-run", "The weeks that this run worked on")


@stage_task
def check_week(week: Week) -> None:
    """Alerts if the week never came, or if its posts or its recall fell sharply."""
    workspace = current_workspace()
    for alert in week_alerts(WorkspaceState(workspace), week):
        alert_about_run(workspace, workspace.flow_run, alert)
