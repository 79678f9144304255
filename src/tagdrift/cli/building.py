"""What the commands that build weeks share."""

from tagdrift.cli.output import command_line, print_json, print_notice, printable
from tagdrift.cli.week_table import print_weeks, warn_if_no_model
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import week_statuses
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span

_WEEKS_SHOWN = 8


def update_weeks(workspace: Workspace, weeks: list[Week] | None) -> None:
    from tagdrift.operations.backlog import has_work
    from tagdrift.pipeline.views import refresh_catalog
    from tagdrift.service.runtime import prefect_for
    from tagdrift.tracking.records import is_mirrored

    state = WorkspaceState(workspace)
    if not has_work(state, weeks) and is_mirrored(state):
        print_notice("Everything is up to date.")
        refresh_catalog(workspace)  # its paths are absolute, and the workspace may have moved
        return
    with prefect_for(workspace):
        from tagdrift.flows.update import update

        update(span(weeks) if weeks else "all")


def print_summary(
    workspace: Workspace, weeks: list[Week] | None, as_json: bool, example: str = "Your text here"
) -> None:
    statuses = week_statuses(WorkspaceState(workspace), weeks)
    warn_if_no_model(workspace)
    if as_json:
        print_json(*statuses)
        return
    print_weeks(statuses, last=_WEEKS_SHOWN)
    print("\nNext:")
    for arguments in (
        ["suggest", example],
        ["status"],
        ["sql", "FROM hashtags WHERE rank = 1 ORDER BY week"],
        ["up"],
    ):
        print(" ", printable(command_line(workspace.root, *arguments)))
