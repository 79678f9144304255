"""Commands that build weeks."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagdrift.cli.arguments import (
    ENCODER_HELP,
    WEEKS_HELP,
    AsJson,
    SomeWeeks,
    named_workspace,
    open_workspace,
)
from tagdrift.cli.output import command_line, print_json, printable
from tagdrift.cli.supervising import ApiPort, MlflowPort, PrefectPort, address_variables, become_up
from tagdrift.predictors.options import Ranker
from tagdrift.stages import Stage
from tagdrift.weeks import Week, parse_weeks, span

if TYPE_CHECKING:
    from tagdrift.storage.workspace import Workspace

commands = typer.Typer()

_WEEKS_SHOWN = 8


@commands.command()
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
    from tagdrift.jobs.setup import set_up

    named = None if weeks is None else parse_weeks(weeks)
    workspace = set_up(named_workspace(context), paths or [], encoder, ranker, max_spend, named)
    update_weeks(workspace, named)
    _conclude(workspace, named, as_json)


@commands.command()
def backfill(
    context: typer.Context,
    weeks: Annotated[str, typer.Argument(metavar="WEEKS", help=WEEKS_HELP)],
    from_stage: Annotated[
        Stage, typer.Option(help="The first stage to redo. Only `encode` remakes stored vectors.")
    ] = Stage.FILTER,
    as_json: AsJson = False,
) -> None:
    """Rebuild weeks, and re-score those that draw on them."""
    from tagdrift.flows.runtime import prefect_for
    from tagdrift.jobs.backlog import require_rows_or_news
    from tagdrift.jobs.setup import set_up
    from tagdrift.storage.survey import Survey

    named = parse_weeks(weeks)
    workspace = set_up(open_workspace(context))
    require_rows_or_news(Survey(workspace), named)
    with prefect_for(workspace):
        from tagdrift.flows.update import backfill as backfill_flow

        backfill_flow(span(named), force=True, from_stage=from_stage)
    _conclude(workspace, named, as_json)


@commands.command()
def demo(
    context: typer.Context,
    up: Annotated[bool, typer.Option("--up", help="End by running `up` on it.")] = False,
    prefect_port: PrefectPort = None,
    mlflow_port: MlflowPort = None,
    api_port: ApiPort = None,
) -> None:
    """Do the whole job on generated posts, in ./tagdrift-demo."""
    from tagdrift.jobs.demo import EXAMPLE, set_up_demo
    from tagdrift.suggester.suggester import Suggester

    os.environ.update(address_variables(prefect_port, mlflow_port, api_port))  # links use them
    environment = dict(os.environ)
    workspace = set_up_demo(context.obj or Path("tagdrift-demo"))
    update_weeks(workspace, None)
    (suggestions,) = Suggester(workspace.root).suggest([EXAMPLE], top=3)
    print("These posts are generated, so their scores say nothing about real ones.\n")
    print(EXAMPLE, "->", *(printable(f"#{each.hashtag}") for each in suggestions), end="\n\n")
    _conclude(workspace, None, as_json=False, example=EXAMPLE)
    if up:
        become_up(workspace, environment)


def update_weeks(workspace: "Workspace", weeks: list[Week] | None) -> None:
    from tagdrift.flows.runtime import prefect_for
    from tagdrift.jobs.backlog import has_work
    from tagdrift.storage.catalog import refresh_catalog
    from tagdrift.storage.survey import Survey
    from tagdrift.tracking.records import is_mirrored

    survey = Survey(workspace)
    if not has_work(survey, weeks) and is_mirrored(survey):
        print("Everything is up to date.", file=sys.stderr)
        refresh_catalog(workspace)  # its paths are absolute, and the workspace may have moved
        return
    with prefect_for(workspace):
        from tagdrift.flows.update import update

        update(span(weeks) if weeks else "all")


def _conclude(
    workspace: "Workspace", weeks: list[Week] | None, as_json: bool, example: str = "Your text here"
) -> None:
    from tagdrift.cli.week_table import print_weeks, warn_if_no_model
    from tagdrift.jobs.status import week_statuses
    from tagdrift.storage.survey import Survey

    statuses = week_statuses(Survey(workspace), weeks)
    warn_if_no_model(workspace)
    if as_json:
        for status in statuses:
            print_json(status)
        return
    print_weeks(statuses, last=_WEEKS_SHOWN)
    print("\nNext:")
    for arguments in (
        ["suggest", example],
        ["status"],
        ["sql", "FROM hashtags WHERE rank = 1 ORDER BY week"],
        ["up"],
    ):
        print(" ", printable(command_line(workspace.root, *arguments)))
