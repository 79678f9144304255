"""`tagdrift sources`."""

from dataclasses import astuple
from typing import Annotated

import typer

from tagdrift.cli.arguments import AsJson, Paths, open_workspace, workspace_to_read
from tagdrift.cli.output import command_line, print_json, print_lines, print_table

sources = typer.Typer(help="Add, list and remove the files and folders that runs read.")


@sources.command("add")
def add_sources(context: typer.Context, paths: Paths) -> None:
    """Read sources and watch them from now on. The next run builds their weeks."""
    from tagdrift.operations import sources

    workspace = open_workspace(context, may_be_new=True)
    sources.add_sources(workspace, paths)
    print_lines(f"Added. To build their weeks now: {command_line(workspace.root, 'run')}")


@sources.command("list")
def list_sources(context: typer.Context, as_json: AsJson = False) -> None:
    """Show each source and what it has given. One with no number was removed."""
    from tagdrift.operations import sources
    from tagdrift.pipeline.state import WorkspaceState

    statuses = sources.list_sources(WorkspaceState(workspace_to_read(context)))
    if as_json:
        print_json(*statuses)
    else:
        header = ["", "source", "files read", "unread", "posts", "bad rows", "weeks"]
        print_table(header, map(astuple, statuses))


@sources.command("remove")
def remove_source(
    context: typer.Context,
    path: Annotated[str, typer.Argument(metavar="PATH", help="As it was added, or is listed.")],
    drop_posts: Annotated[
        bool, typer.Option("--drop-posts", help="Undo the import, and rebuild its weeks.")
    ] = False,
) -> None:
    """Stop watching a source. Its posts stay, unless --drop-posts."""
    from tagdrift.operations import sources
    from tagdrift.service.building import update_weeks

    if weeks := sources.remove_source(open_workspace(context), path, drop_posts):
        update_weeks(open_workspace(context), weeks)
    print("Removed, with its posts." if drop_posts else "Removed. Its posts stay.")
