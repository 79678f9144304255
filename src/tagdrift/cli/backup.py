"""`tagdrift backup`."""

from pathlib import Path
from typing import Annotated

import typer

from tagdrift.cli.arguments import open_workspace
from tagdrift.cli.output import print_left_out, print_lines


def backup(
    context: typer.Context,
    target: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder to make.")],
) -> None:
    """Copy the workspace, also while it is in use."""
    from tagdrift.operations.backup import back_up

    left_out = back_up(open_workspace(context), target)
    print_lines(f"Backed up to {target}.")
    print_left_out(left_out)
