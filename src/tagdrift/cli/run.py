"""`tagdrift run`."""

from typing import Annotated

import typer

from tagdrift.cli.arguments import ENCODER_HELP, AsJson, SomeWeeks, open_workspace
from tagdrift.cli.output import print_notice
from tagdrift.cli.week_table import print_summary
from tagdrift.methods.options import Ranker
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, parse_weeks, span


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
    workspace = open_workspace(context, may_be_new=True)
    workspace = configure_run(workspace, paths or [], encoder, ranker, max_spend, named)
    update_weeks(workspace, named)
    print_summary(workspace, named, as_json)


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
