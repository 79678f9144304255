"""`tagdrift up`."""

import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from tagdrift.cli.arguments import (
    ApiPort,
    MlflowPort,
    PrefectPort,
    address_variables,
    named_workspace,
)
from tagdrift.errors import UsageError
from tagdrift.storage.workspace import INBOX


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
