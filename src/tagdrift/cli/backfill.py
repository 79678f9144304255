"""`tagdrift backfill`."""

from typing import Annotated

import typer

from tagdrift.cli.arguments import WEEKS_HELP, AsJson, open_workspace
from tagdrift.cli.week_table import print_summary
from tagdrift.pipeline.stage_list import StageName
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.weeks import parse_weeks, span


def backfill(
    context: typer.Context,
    weeks: Annotated[str, typer.Argument(metavar="WEEKS", help=WEEKS_HELP)],
    from_stage: Annotated[
        StageName,
        typer.Option(help="The first stage to redo. Only `encode` remakes stored vectors."),
    ] = "filter",
    as_json: AsJson = False,
) -> None:
    """Rebuild weeks, and re-score those that draw on them."""
    from tagdrift.operations.backlog import require_rows_or_news
    from tagdrift.pipeline.configure import Reconfiguration
    from tagdrift.service.runtime import prefect_for

    named = parse_weeks(weeks)
    workspace = Reconfiguration.of(open_workspace(context)).apply()
    require_rows_or_news(WorkspaceState(workspace), named)
    with prefect_for(workspace):
        from tagdrift.flows.update import backfill as backfill_flow

        backfill_flow(span(named), force=True, from_stage=from_stage)
    print_summary(workspace, named, as_json)
