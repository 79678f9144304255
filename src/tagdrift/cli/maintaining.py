"""Commands that look after a workspace: its sources, its size and its backups."""

from dataclasses import astuple
from typing import Annotated

import typer

from tagdrift.cli.arguments import AsJson, named_workspace, open_workspace, workspace_to_read
from tagdrift.cli.building import update_weeks
from tagdrift.cli.output import command_line, print_json, print_table, printable
from tagdrift.errors import UsageError
from tagdrift.weeks import span

commands = typer.Typer()
sources = typer.Typer(help="Add, list and remove the files and folders that runs read.")
commands.add_typer(sources, name="sources")


@sources.command("add")
def add_sources(
    context: typer.Context,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders or globs.")],
) -> None:
    """Read sources and watch them from now on. The next run builds their weeks."""
    from tagdrift.jobs import sources

    workspace = named_workspace(context)
    sources.add_sources(workspace, paths)
    print(printable(f"Added. To build their weeks now: {command_line(workspace.root, 'run')}"))


@sources.command("list")
def list_sources(context: typer.Context, as_json: AsJson = False) -> None:
    """Show each source and what it has given. One with no number was removed."""
    from tagdrift.jobs import sources
    from tagdrift.storage.survey import Survey

    statuses = sources.list_sources(Survey(workspace_to_read(context)))
    if as_json:
        for status in statuses:
            print_json(status)
    else:
        print_table(
            ["", "source", "files read", "unread", "posts", "bad rows", "weeks"],
            map(astuple, statuses),
        )


@sources.command("remove")
def remove_source(
    context: typer.Context,
    path: Annotated[str, typer.Argument(metavar="PATH", help="As it was added, or is listed.")],
    drop_posts: Annotated[
        bool, typer.Option("--drop-posts", help="Undo the import, and rebuild its weeks.")
    ] = False,
) -> None:
    """Stop watching a source. Its posts stay, unless --drop-posts."""
    from tagdrift.jobs import sources

    if weeks := sources.remove_source(open_workspace(context), path, drop_posts):
        update_weeks(open_workspace(context), weeks)
    print("Removed, with its posts." if drop_posts else "Removed. Its posts stay.")


@commands.command()
def prune(
    context: typer.Context,
    keep: Annotated[
        int | None,
        typer.Option(metavar="WEEKS", help="How many to keep. Default: `weeks` in [retention]."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Drop old weeks' posts and vectors for good. Scores stay."""
    from tagdrift.jobs.prune import prune_weeks, weeks_to_prune
    from tagdrift.storage.survey import Survey

    workspace = workspace_to_read(context)  # on a full disk, nothing else can be done first
    if unfinished := Survey(workspace).half_pruned():
        prune_weeks(workspace, [])  # that was asked for already
    keep = workspace.settings.retention.weeks if keep is None else keep
    if keep is None and not unfinished:
        raise UsageError("No retention is set.", "Say how many weeks to keep, as in --keep 26.")
    weeks = [] if keep is None else weeks_to_prune(Survey(workspace), keep)
    if not weeks:
        print(f"There is nothing {'more ' if unfinished else ''}to prune.")
    elif yes or typer.confirm(f"Drop the posts of {span(weeks)} for good?", err=True):
        prune_weeks(workspace, weeks)
    else:
        raise UsageError(f"Nothing {'more ' if unfinished else ''}was pruned.")
