"""`tagdrift run`."""

from typing import Annotated

import typer

from tagdrift.cli.arguments import ENCODER_HELP, AsJson, SomeWeeks, named_workspace
from tagdrift.cli.building import print_summary, update_weeks
from tagdrift.methods.options import Ranker
from tagdrift.weeks import parse_weeks


def run(
    context: typer.Context,
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH]...", help="Files, folders or globs to add as sources."),
    ] = None,
    weeks: SomeWeeks = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="MODEL", help=f"{ENCODER_HELP} Saved.")
    ] = None,
    ranker: Annotated[Ranker | None, typer.Option(help="How `knn` orders hashtags. Saved.")] = None,
    max_spend: Annotated[
        float | None,
        typer.Option(
            metavar="DOLLARS", min=0, help="The most that look-ups on X may cost in all. Saved."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add sources, and bring their weeks up to date."""
    from tagdrift.pipeline.configure import configure_run

    named = None if weeks is None else parse_weeks(weeks)
    workspace = configure_run(
        named_workspace(context), paths or [], encoder, ranker, max_spend, named
    )
    update_weeks(workspace, named)
    print_summary(workspace, named, as_json)
