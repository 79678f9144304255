"""`tagdrift runner`."""

from contextlib import suppress

import typer

from tagdrift.cli.arguments import open_workspace
from tagdrift.errors import SettingsError


def runner(context: typer.Context) -> None:
    """Serve the deployments alone, to a Prefect server in the settings."""
    from tagdrift.service.runtime import prefect_for
    from tagdrift.tracking.servers import find_servers, single_instance

    workspace = open_workspace(context, may_be_new=True)
    if not find_servers(workspace).prefect_api:
        raise SettingsError(
            "The settings name no Prefect server.",
            "Set `api_url` under [prefect], or use `tagdrift up`, which starts one.",
        )
    workspace.create()
    with (
        suppress(KeyboardInterrupt),
        single_instance(workspace, "runner"),
        prefect_for(workspace, "INFO"),
    ):
        from tagdrift.service.runner import serve_deployments

        serve_deployments(workspace)
