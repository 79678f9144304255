"""`tagdrift prune`."""

from typing import Annotated

import typer

from tagdrift.cli.arguments import Yes, workspace_to_read
from tagdrift.errors import UsageError
from tagdrift.weeks import span


def prune(
    context: typer.Context,
    keep: Annotated[
        int | None,
        typer.Option(metavar="WEEKS", help="How many to keep. Default: `weeks` in [retention]."),
    ] = None,
    yes: Yes = False,
) -> None:
    """Drop old weeks' posts and vectors for good. Scores stay."""
    from tagdrift.operations.prune import prune_weeks, weeks_to_prune
    from tagdrift.pipeline.state import WorkspaceState

    workspace = workspace_to_read(context)  # on a full disk, nothing else can be done first
    if unfinished := WorkspaceState(workspace).half_pruned():
        prune_weeks(workspace, [])  # that was asked for already
    keep = workspace.settings.retention.weeks if keep is None else keep
    if keep is None and not unfinished:
        raise UsageError("No retention is set.", "Say how many weeks to keep, as in --keep 26.")
    weeks = [] if keep is None else weeks_to_prune(WorkspaceState(workspace), keep)
    if not weeks:
        print(f"There is nothing {'more ' if unfinished else ''}to prune.")
    elif yes or typer.confirm(f"Drop the posts of {span(weeks)} for good?", err=True):
        prune_weeks(workspace, weeks)
    else:
        raise UsageError(f"Nothing {'more ' if unfinished else ''}was pruned.")
