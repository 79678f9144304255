"""Arguments that several commands take."""

from typing import Annotated

import typer

from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.storage.workspace import Workspace, default_root

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON lines.")]
ENCODER_HELP = "A Hugging Face name, a folder, static or static:MODEL."
WEEKS_HELP = "One ISO week, such as 2021-W08, or a range, such as 2021-W01..2021-W48."
PERIOD_HELP = "A file with a text on each line, or a range of the workspace's weeks."
Model = Annotated[
    str | None, typer.Option("--model", metavar="MODEL", help="A Hugging Face name or a folder.")
]
SomeWeeks = Annotated[str | None, typer.Option("--weeks", metavar="WEEKS", help=WEEKS_HELP)]


def _port(setting: str, default: int) -> object:
    return typer.Option(
        min=1, max=65_535, metavar="PORT", help=f"Default: {setting}, or {default}."
    )


PrefectPort = Annotated[int | None, _port("`prefect_port` in [up]", 4200)]
MlflowPort = Annotated[int | None, _port("`mlflow_port` in [up]", 5000)]
ApiPort = Annotated[int | None, _port("`port` in [api]", 8000)]


def address_variables(
    prefect_port: int | None, mlflow_port: int | None, api_port: int | None, host: str | None = None
) -> dict[str, str]:
    """Options as variables, which outrank the settings file and reach every flow."""
    given = {
        "UP__PREFECT_PORT": prefect_port,
        "UP__MLFLOW_PORT": mlflow_port,
        "API__PORT": api_port,
        "UP__HOST": host,
        "API__HOST": host,
    }
    return {f"TAGDRIFT_{name}": str(value) for name, value in given.items() if value}


def named_workspace(context: typer.Context) -> Workspace:
    """The workspace of the command line, whether or not it has been made, ready to be written."""
    return _repaired(workspace_to_read(context, may_be_new=True))


def open_workspace(context: typer.Context) -> Workspace:
    return _repaired(workspace_to_read(context))


def workspace_to_read(context: typer.Context, may_be_new: bool = False) -> Workspace:
    """As it is: nothing is repaired, and no waiting erasure is carried out."""
    workspace = (Workspace.at if may_be_new else Workspace.open)(context.obj or default_root())
    ledger_manifest(workspace)  # refuses a damaged ledger
    return workspace


def unchecked_workspace(context: typer.Context) -> Workspace:
    return Workspace.unchecked(context.obj or default_root())


def model_named(workspace: Workspace, given: str | None) -> str | None:
    from tagdrift.pipeline.configure import model_as_recorded

    return given and model_as_recorded(workspace, given)


def _repaired(workspace: Workspace) -> Workspace:
    from tagdrift.operations.repair import heal

    if workspace.exists:
        heal(workspace)
        if ledger_manifest(workspace).pending:
            from tagdrift.cli.receipts import finish_erasures

            finish_erasures(workspace)
    return workspace
