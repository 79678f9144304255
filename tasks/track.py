"""The tasks that record weeks and runs, and alert on them.

Their Prefect artifacts hold counts, scores and links, and nothing from a post.
"""

from prefect.artifacts import create_markdown_artifact

from tagdrift.evaluation.options import CUTOFFS, PROTOCOLS
from tagdrift.pipeline.descriptions import forget_last
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import WeekStatus, percent, week_statuses
from tagdrift.pipeline.views import refresh_catalog
from tagdrift.pipeline.week_alerts import week_alerts
from tagdrift.tasks.policy import alert_about_run, current_workspace, stage_task
from tagdrift.tasks.summary import markdown_table, run_summary
from tagdrift.tracking.catching_up import catch_up, ignoring_outage
from tagdrift.tracking.mirror import Links, link_to_chart, link_to_run, mirror_week
from tagdrift.weeks import Week


@stage_task
def track(week: Week) -> Links | None:
    """Records the week in the catalog, in MLflow and as a Prefect artifact."""
    workspace, links = current_workspace(), None
    refresh_catalog(workspace)
    with ignoring_outage():
        links = mirror_week(workspace, week)
    (status,) = week_statuses(WorkspaceState(workspace), [week])
    summary = _week_summary(status, links)
    create_markdown_artifact(summary, f"week-{week.lower()}", f"Funnel and scores of {week}")
    return links


@stage_task
def track_run(built: dict[Week, Links | None]) -> None:
    """Extends the curves, catches MLflow up after an outage, and notes the weeks of the run."""
    forget_last()
    workspace = current_workspace()
    run_summary().weeks |= built
    refresh_catalog(workspace)
    catch_up(workspace)
    if any(built.values()):
        link_chart("Recall of every method", "curves")


def link_chart(title: str, experiment: str) -> None:
    """Has the run lead to an experiment's chart of recall@5."""
    with ignoring_outage():
        run_summary().links[title] = link_to_chart(current_workspace(), experiment)


def link_result(title: str, experiment: str, name: str, artifact: str | None = None) -> None:
    """Has the run lead to the MLflow run of that name, or to one of its artifacts."""
    with ignoring_outage():
        if link := link_to_run(current_workspace(), experiment, name, artifact):
            run_summary().links[title] = link


@stage_task
def check_week(week: Week) -> None:
    """Alerts if the week never came, or if its posts or its recall fell sharply."""
    workspace = current_workspace()
    for alert in week_alerts(WorkspaceState(workspace), week):
        alert_about_run(workspace, workspace.flow_run, alert)


def _week_summary(status: WeekStatus, links: Links | None) -> str:
    funnel = [
        ("rows in", f"{status.rows_in:,}"),
        *((f"dropped: `{reason}`", f"{count:,}") for reason, count in status.dropped.items()),
        ("**kept**", f"**{status.posts:,}**"),
    ]
    scores = [
        (f"`{method}`", *(percent(metrics[f"recall_at_{k}"]) for k in CUTOFFS))
        for method, metrics in status.scores.items()
    ]
    header = ["Method", *(f"recall@{k}, %" for k in CUTOFFS)]
    sections = [
        f"## {status.week}: {status.label}",
        f"[This week in MLflow]({links.run}), or [its current run]({links.current}) if rebuilt."
        if links
        else "Not in MLflow yet: the run's log says why.",
        markdown_table(["Funnel", "Rows"], funnel),
        markdown_table(header, scores) if scores else "",
        PROTOCOLS if scores else "",
    ]
    return "\n\n".join(filter(None, sections))
