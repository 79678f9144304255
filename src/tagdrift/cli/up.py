"""`tagdrift up`."""

import os
import sys
import threading
from contextlib import suppress
from typing import Annotated

import typer

from tagdrift.cli.arguments import open_workspace
from tagdrift.errors import UsageError
from tagdrift.storage.workspace import INBOX


def _port(default: str) -> object:
    return typer.Option(min=1, max=65_535, metavar="PORT", help=f"Default: {default}.")


PrefectPort = Annotated[int | None, _port("`prefect_port` in [up], or 4200")]
MlflowPort = Annotated[int | None, _port("`mlflow_port` in [up], or 5000")]
ApiPort = Annotated[int | None, _port("`port` in [api], or 8000")]


def up(
    context: typer.Context,
    prefect_port: PrefectPort = None,
    mlflow_port: MlflowPort = None,
    api_port: ApiPort = None,
    host: Annotated[
        str | None,
        typer.Option(help="Default: 127.0.0.1. Any other needs your own password and token."),
    ] = None,
    demo_feed: Annotated[bool, typer.Option("--demo-feed", hidden=True)] = False,
) -> None:
    """Run the Prefect UI, the MLflow UI, the schedule and the HTTP API, until Ctrl-C."""
    from tagdrift.service.children import keep_running
    from tagdrift.service.stack import Stack

    os.environ.update(address_variables(prefect_port, mlflow_port, api_port, host))
    workspace = open_workspace(context, may_be_new=True)
    if not workspace.settings.api.port:
        raise UsageError("`port` in [api] is 0, and `up` needs a fixed one.", "Give --api-port.")
    stack = Stack(workspace)
    with suppress(KeyboardInterrupt), stack.started() as children:
        servers = stack.servers_in_use()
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
        if demo_feed:
            from tagdrift.operations.demo_feed import feed

            threading.Thread(target=feed, args=[workspace], daemon=True).start()
        keep_running(children)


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
