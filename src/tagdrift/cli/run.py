"""`tagdrift run`."""

from typing import Annotated

import typer

from tagdrift.cli.arguments import ENCODER_HELP, AsJson, Prompt, SomeWeeks, open_workspace
from tagdrift.cli.week_table import print_summary
from tagdrift.methods.options import Ranker
from tagdrift.service.building import build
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
    prompt: Prompt = None,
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
    named = None if weeks is None else parse_weeks(weeks)
    workspace = open_workspace(context, may_be_new=True)
    workspace = build(workspace, paths or [], encoder, ranker, max_spend, named, prompt)
    print_summary(workspace, named, as_json)
