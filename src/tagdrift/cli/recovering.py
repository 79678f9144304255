"""Commands that keep a workspace from being lost: backups, restores and repairs."""

from datetime import UTC
from pathlib import Path
from typing import Annotated

import typer

from tagdrift.cli.arguments import open_workspace, unchecked_workspace
from tagdrift.cli.output import command_line, printable

commands = typer.Typer()


@commands.command()
def backup(
    context: typer.Context,
    target: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder to make.")],
) -> None:
    """Copy the workspace, also while it is in use."""
    from tagdrift.jobs.backup import back_up

    left_out = back_up(open_workspace(context), target)
    print(printable(f"Backed up to {target}."))
    _name_left_out(left_out)


@commands.command()
def restore(
    context: typer.Context,
    backup: Annotated[Path, typer.Argument(metavar="FOLDER", help="Made by `backup`.")],
) -> None:
    """Make the workspace, which must hold no posts, from a backup."""
    from tagdrift.jobs.restore import restore

    restored = restore(backup, unchecked_workspace(context))
    root = open_workspace(context).root  # which erases again what was erased since the backup
    print(printable(f"Restored to {root}."))
    _name_left_out(restored.left_out)
    print(
        f"It has the erasures up to {restored.erasures_until.astimezone(UTC):%F %T} UTC.",
        "If anything was erased later, while this backup was out of reach, it has come back.",
        "Erase it again, or add the newer ledger of another backup or of the old workspace:",
        printable(f"  {command_line(root, 'repair', '--ledger', 'FOLDER')}"),
        sep="\n",
    )


@commands.command()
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
    from tagdrift.jobs.repair import repair

    repair(unchecked_workspace(context), ledger, discard)
    root = open_workspace(context).root  # which carries out the erasures that it has gained
    print(printable(f"No damaged file is left. Next: {command_line(root, 'run')}"))


def _name_left_out(files: list[Path]) -> None:
    for path in files:
        print(printable(f"Left out {path}: it holds erased posts. Its other rows are stored."))
