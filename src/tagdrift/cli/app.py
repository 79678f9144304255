"""The list of commands, and the options that come before any of them."""

from pathlib import Path
from typing import Annotated

import typer

from tagdrift.cli import (
    adapting,
    building,
    changing,
    collecting,
    comparing,
    complying,
    erasing,
    inspecting,
    maintaining,
    recovering,
    serving,
    studying,
    suggesting,
    supervising,
    training,
)
from tagdrift.cli.sections import Sectioned

app = typer.Typer(
    cls=Sectioned, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)

for group in (
    building,
    suggesting,
    inspecting,
    supervising,
    serving,
    collecting,
    complying,
    comparing,
    training,
    studying,
    changing,
    adapting,
    erasing,
    maintaining,
    recovering,
):
    app.add_typer(group.commands)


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
