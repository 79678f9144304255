"""`tagdrift serve`."""

import os
from contextlib import suppress
from typing import Annotated

import typer

from tagdrift.cli.arguments import workspace_to_read


def serve(
    context: typer.Context,
    host: Annotated[
        str | None,
        typer.Option(help="Default: `host` in [api], or 127.0.0.1. Any other needs a token."),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65_535, help="Default: `port` in [api], or 8000.")
    ] = None,
) -> None:
    """Suggest hashtags over HTTP. With a token, it also takes posts and erasures."""
    with suppress(KeyboardInterrupt):
        from tagdrift.serving.api import server

        workspace = workspace_to_read(context, may_be_new=True)
        if not (api := workspace.settings.api).token:  # then no post can come to fill a new one
            workspace_to_read(context)
        with server.listen(host or api.host, api.port if port is None else port, api) as listener:
            server.serve(workspace.root, api, listener)
    # A thread may be deep in loading a model. It has nothing to save, and cannot be interrupted.
    os._exit(0)
