"""`tagdrift up`."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from tagdrift.cli.arguments import named_workspace
from tagdrift.errors import UsageError

if TYPE_CHECKING:
    from tagdrift.storage.workspace import Workspace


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


def become_up(workspace: "Workspace", environment: Mapping[str, str]) -> NoReturn:
    """Replaces this process, so that the gigabytes it built with are not held for weeks."""
    print(f"\nTo retrigger a week, run `backfill` in Prefect with {workspace.weeks()[-2]}.\n")
    sys.stdout.flush()
    command = [sys.executable, "-m", "tagdrift", "--workspace", str(workspace.root), "up"]
    os.execve(sys.executable, command, environment)


def up(
    context: typer.Context,
    prefect_port: PrefectPort = None,
    mlflow_port: MlflowPort = None,
    api_port: ApiPort = None,
    host: Annotated[
        str | None,
        typer.Option(help="Default: 127.0.0.1. Any other needs your own password and token."),
    ] = None,
) -> None:
    """Run the Prefect UI, the MLflow UI, the schedule and the HTTP API, until Ctrl-C."""
    from tagdrift.service.stack import Stack
    from tagdrift.service.supervisor import keep_running, started
    from tagdrift.storage.workspace import INBOX

    os.environ.update(address_variables(prefect_port, mlflow_port, api_port, host))
    workspace = named_workspace(context)
    if not workspace.settings.api.port:
        raise UsageError("`port` in [api] is 0, and `up` needs a fixed one.", "Give --api-port.")
    stack = Stack(workspace)
    with suppress(KeyboardInterrupt), started(workspace, stack) as children:
        servers = stack.servers()
        places = {
            "Prefect": servers.prefect_ui,
            "MLflow": servers.mlflow_ui,
            "Curves": stack.curves(),
            "API": stack.api,
            "Inbox": workspace.root / INBOX,
        }
        lines = (f"{name:<8} {place}" for name, place in places.items() if place)
        sign_in = stack.sign_in_help(sys.stdout.isatty())
        print(*lines, *sign_in, "Ctrl-C stops them all.", sep="\n", flush=True)
        keep_running(children)
