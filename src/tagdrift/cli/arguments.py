"""Arguments that several commands take."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tagdrift.storage.workspace import Workspace

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON lines.")]
ENCODER_HELP = "A Hugging Face name, a folder, static or static:MODEL."
WEEKS_HELP = "One ISO week, such as 2021-W08, or a range, such as 2021-W01..2021-W48."
PERIOD_HELP = "A file with a text on each line, or a range of the workspace's weeks."
SomeWeeks = Annotated[str | None, typer.Option("--weeks", metavar="WEEKS", help=WEEKS_HELP)]


def named_workspace(context: typer.Context) -> "Workspace":
    """The workspace of the command line, whether or not it has been made."""
    from tagdrift.storage.workspace import Workspace, default_root

    return _with_erasures_done(Workspace.at(context.obj or default_root()))


def open_workspace(context: typer.Context) -> "Workspace":
    from tagdrift.storage.workspace import Workspace, default_root

    return _with_erasures_done(Workspace.open(context.obj or default_root()))


def _with_erasures_done(workspace: "Workspace") -> "Workspace":
    if workspace.exists and workspace.entries().pending:
        from tagdrift.cli.erasing import finish_erasures

        finish_erasures(workspace)
    return workspace
