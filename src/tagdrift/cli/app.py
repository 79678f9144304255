"""The list of commands, and the options that come before any of them."""

from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_group

COMMANDS = {
    "The weekly pipeline": ("demo", "run", "status", "suggest", "up", "backfill", "sql"),
    "Getting posts": ("sources", "read", "lookups", "collect"),
    "Operating it": ("serve", "runner", "doctor", "repair", "backup", "restore"),
    "Removing posts": ("erase", "compliance", "prune"),
    "Comparing methods": ("compare", "retrain", "train-encoder", "study"),
    "Change of meaning": ("change", "adapt"),
}
_PLAIN: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None}


class _LazyCommands(TyperGroup):
    """A command is the function, or the group, of its name in the module of its name."""

    def __init__(self, **options: Any) -> None:
        # Only the names, which is all that Typer needs for its "Did you mean".
        options["commands"] = dict.fromkeys(chain.from_iterable(COMMANDS.values()))
        super().__init__(**options)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(self.commands)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            return None
        name = cmd_name.replace("-", "_")
        command = getattr(import_module(f"tagdrift.cli.{name}"), name)
        parent = typer.Typer(**_PLAIN)
        if isinstance(command, typer.Typer):
            parent.add_typer(command, name=cmd_name)
        else:
            parent.command(cmd_name)(command)
        return get_group(parent).commands[cmd_name]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        room = formatter.width - width - 4
        for title, names in COMMANDS.items():
            helps = {name: self.get_command(ctx, name).get_short_help_str(room) for name in names}
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in helps.items()])


app = typer.Typer(cls=_LazyCommands, pretty_exceptions_enable=False, **_PLAIN)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("tagdrift"))
        raise typer.Exit


@app.callback()
def tagdrift(
    context: typer.Context,
    workspace: Annotated[
        Path | None,
        typer.Option(
            "--workspace",
            "-w",
            metavar="DIR",
            help="The folder that holds everything. Default: $TAGDRIFT_WORKSPACE, or ./workspace.",
        ),
    ] = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Hashtag suggestions that stay right as hashtags change. Start with `tagdrift demo`."""
    context.obj = workspace
