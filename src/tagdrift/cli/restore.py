"""`tagdrift restore`."""

from datetime import UTC
from pathlib import Path
from typing import Annotated

import typer

from tagdrift.cli.arguments import open_workspace, unchecked_workspace
from tagdrift.cli.output import command_line, print_left_out, print_lines


def restore(
    context: typer.Context,
    backup: Annotated[Path, typer.Argument(metavar="FOLDER", help="Made by `backup`.")],
) -> None:
    """Make the workspace, which must hold no posts, from a backup."""
    from tagdrift.operations.backup import restore

    restored = restore(backup, unchecked_workspace(context))
    root = open_workspace(context).root  # which erases again what was erased since the backup
    print_lines(f"Restored to {root}.")
    print_left_out(restored.left_out)
    print_lines(
        f"It has the erasures up to {restored.erasures_until.astimezone(UTC):%F %T} UTC.",
        "If anything was erased later, while this backup was out of reach, it has come back.",
        "Erase it again, or add the newer ledger of another backup or of the old workspace:",
        f"  {command_line(root, 'repair', '--ledger', 'FOLDER')}",
    )
