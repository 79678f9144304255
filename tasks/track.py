"""The tasks that record weeks and runs, and alert on them.

Their Prefect artifacts hold counts, scores and links, and nothing from a post.
"""

from collections.abc import Iterable, Mapping, Sequence

from prefect.artifacts import create_markdown_artifact

from tagdrift.evaluation.options import CUTOFFS, HEADLINE, PROTOCOLS
from tagdrift.pipeline.descriptions import forget_last
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import WeekStatus, bad_rows, percent, week_statuses
from tagdrift.pipeline.views import refresh_catalog
from tagdrift.pipeline.week_alerts import week_alerts
from tagdrift.posts.reasons import describe_drops
from tagdrift.tasks.policy import alert_about_run, current_workspace, stage_task
from tagdrift.tracking.catching_up import catch_up, ignoring_outage
from tagdrift.tracking.mirror import Links, mirror_week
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
    """Extends the curves, catches MLflow up after an outage, and sums the run up."""
    forget_last()
    workspace = current_workspace()
    refresh_catalog(workspace)
    catch_up(workspace)
    state = WorkspaceState(workspace)
    summary = _run_summary(week_statuses(state, sorted(built)), built, bad_rows(state))
    create_markdown_artifact(summary, "latest-run", "The weeks that this run worked on")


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
    sections = [
        f"## {status.week}: {status.label}",
        _table(["Funnel", "Rows"], funnel),
        _table(["Method", *(f"recall@{k}, %" for k in CUTOFFS)], scores) if scores else "",
        PROTOCOLS if scores else "",
        f"[This week in MLflow]({links.run}), or [its current run]({links.current}) if rebuilt."
        if links
        else "Not in MLflow yet: a later run adds it.",
    ]
    return "\n\n".join(filter(None, sections))


def _run_summary(
    statuses: Sequence[WeekStatus], links: Mapping[Week, Links | None], bad: Mapping[str, int]
) -> str:
    rest = f"\n\nRows of the sources that belong to no week: {describe_drops(bad)}." if bad else ""
    if not statuses:
        return f"Every week was already up to date.{rest}"
    methods = list(dict.fromkeys(method for status in statuses for method in status.scores))
    rows = [
        (
            status.week,
            status.label,
            f"{status.rows_in:,}",
            describe_drops(status.dropped),
            f"{status.posts:,}",
            *(percent(status.scores.get(method, {}).get(HEADLINE)) for method in methods),
            f"[run]({link.run}), [current]({link.current})" if (link := links[status.week]) else "",
        )
        for status in statuses
    ]
    header = ["Week", "State", "Rows in", "Dropped", "Kept", *methods, "MLflow"]
    return f"Scores are recall@5, in percent. {PROTOCOLS}\n\n{_table(header, rows)}{rest}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
