"""`tagdrift repair`."""

from pathlib import Path
from typing import Annotated

import typer

from tagdrift.cli.arguments import open_workspace, unchecked_workspace
from tagdrift.cli.output import command_line, print_lines


def repair(
    context: typer.Context,
    ledger: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="Add the erasures of a backup, a workspace or a ledger's copy."
        ),
    ] = None,
    discard: Annotated[
        bool, typer.Option("--discard", help="Give up damaged files that nothing replaces.")
    ] = False,
) -> None:
    """Check every file, and replace damaged ones from spares and backups."""
    from tagdrift.operations.repair import repair

    repair(unchecked_workspace(context), ledger, discard)
    root = open_workspace(context).root  # which carries out the erasures that it has gained
    print_lines(f"No damaged file is left. Next: {command_line(root, 'run')}")
