"""`tagdrift collect`."""

from typing import Annotated

import typer

from tagdrift.cli.arguments import open_workspace


def collect(
    context: typer.Context,
    languages: Annotated[
        list[str] | None,
        typer.Option(
            "--language", metavar="CODE", help="Keep only this one, such as en. Repeatable. Saved."
        ),
    ] = None,
) -> None:
    """Follow Bluesky's new posts into the workspace, until stopped."""
    from tagdrift.pipeline.exports import serving_encoder
    from tagdrift.pipeline.pins import saved_pin
    from tagdrift.platforms.collector import collect

    changes = {"platforms.collect.languages": languages} if languages else {}
    workspace = open_workspace(context, may_be_new=True)
    pin = saved_pin(workspace)
    collect(workspace, changes, serving_encoder(workspace, pin) if pin else None)
