"""`tagdrift run`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tagdrift.cli.arguments import (
    ENCODER_HELP,
    AsJson,
    SomeWeeks,
    named_workspace,
)
from tagdrift.cli.output import command_line, print_json, printable
from tagdrift.methods.options import Ranker
from tagdrift.weeks import Week, parse_weeks, span

if TYPE_CHECKING:
    from tagdrift.storage.workspace import Workspace


_WEEKS_SHOWN = 8


def run(
    context: typer.Context,
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH]...", help="Files, folders or globs to add as sources."),
    ] = None,
    weeks: SomeWeeks = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="MODEL", help=f"{ENCODER_HELP} Saved.")
    ] = None,
    ranker: Annotated[Ranker | None, typer.Option(help="How `knn` orders hashtags. Saved.")] = None,
    max_spend: Annotated[
        float | None,
        typer.Option(
            metavar="DOLLARS", min=0, help="The most that look-ups on X may cost in all. Saved."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add sources, and bring their weeks up to date."""
    from tagdrift.pipeline.configure import configure_run

    named = None if weeks is None else parse_weeks(weeks)
    workspace = configure_run(
        named_workspace(context), paths or [], encoder, ranker, max_spend, named
    )
    update_weeks(workspace, named)
    conclude(workspace, named, as_json)


def update_weeks(workspace: "Workspace", weeks: list[Week] | None) -> None:
    from tagdrift.operations.backlog import has_work
    from tagdrift.pipeline.state import WorkspaceState
    from tagdrift.pipeline.views import refresh_catalog
    from tagdrift.service.runtime import prefect_for
    from tagdrift.tracking.records import is_mirrored

    state = WorkspaceState(workspace)
    if not has_work(state, weeks) and is_mirrored(state):
        print("Everything is up to date.", file=sys.stderr)
        refresh_catalog(workspace)  # its paths are absolute, and the workspace may have moved
        return
    with prefect_for(workspace):
        from tagdrift.flows.update import update

        update(span(weeks) if weeks else "all")


def conclude(
    workspace: "Workspace", weeks: list[Week] | None, as_json: bool, example: str = "Your text here"
) -> None:
    from tagdrift.cli.week_table import print_weeks, warn_if_no_model
    from tagdrift.pipeline.state import WorkspaceState
    from tagdrift.pipeline.status import week_statuses

    statuses = week_statuses(WorkspaceState(workspace), weeks)
    warn_if_no_model(workspace)
    if as_json:
        for status in statuses:
            print_json(status)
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
