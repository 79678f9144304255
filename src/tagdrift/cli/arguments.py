"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.storage.workspace import Workspace, default_root
from tagdrift.weeks import looks_like_weeks

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON lines.")]
ENCODER_HELP = "A Hugging Face name, a folder, static or static:MODEL."
WEEKS_HELP = "An ISO week such as 2021-W08, a date in it, or a range such as 2021-W01..2021-W48."
PERIOD_HELP = "A file with a text on each line, or a range of the workspace's weeks."
Model = Annotated[
    str | None, typer.Option("--model", metavar="MODEL", help="A Hugging Face name or a folder.")
]
Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders or globs.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]
Prompt = Annotated[
    str | None, typer.Option(metavar="TEXT", help="What the encoder reads before every text.")
]
SomeWeeks = Annotated[str | None, typer.Option("--weeks", metavar="WEEKS", help=WEEKS_HELP)]


def open_workspace(context: typer.Context, may_be_new: bool = False) -> Workspace:
    """The workspace of the command line, ready to be written."""
    from tagdrift.operations.repair import heal

    workspace = workspace_to_read(context, may_be_new)
    if workspace.exists:
        heal(workspace)
        if ledger_manifest(workspace).pending:
            from tagdrift.cli.receipts import finish_erasures

            finish_erasures(workspace)
    return workspace


def workspace_to_read(context: typer.Context, may_be_new: bool = False) -> Workspace:
    """As it is: nothing is repaired, and no waiting erasure is carried out."""
    workspace = (Workspace.at if may_be_new else Workspace.open)(context.obj or default_root())
    ledger_manifest(workspace)  # refuses a damaged ledger
    return workspace


def unchecked_workspace(context: typer.Context) -> Workspace:
    return Workspace.unchecked(context.obj or default_root())


def periods_named(*periods: str | Path | None) -> str:
    """For the name of a run: weeks as they are, and files without their folders."""
    given = (str(period) for period in periods if period)
    return " to ".join(name if looks_like_weeks(name) else Path(name).name for name in given)


def model_named(workspace: Workspace, given: str | None) -> str | None:
    from tagdrift.pipeline.configure import model_as_recorded

    return given and model_as_recorded(workspace, given)
