"""`tagdrift retrain`."""

from typing import Annotated

import typer

from tagdrift.cli.arguments import AsJson, open_workspace
from tagdrift.cli.output import print_json, print_notice
from tagdrift.methods.registry import BASELINES
from tagdrift.pipeline.stages.evaluate import methods_to_score
from tagdrift.pipeline.stages.retrain import plan_retraining
from tagdrift.pipeline.windows import window_before
from tagdrift.weeks import Week, parse_weeks, span


def retrain(
    context: typer.Context,
    weeks: Annotated[
        str | None,
        typer.Option("--weeks", metavar="WEEKS", help="The weeks to score. Default: the newest."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES", help=f"Any of {','.join(BASELINES)}. Default: `methods` in [retrain]."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Do not reuse stored models.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train baselines on the weeks before a week, and score them on it."""
    from tagdrift.cli.week_table import print_weeks
    from tagdrift.pipeline.state import WorkspaceState
    from tagdrift.pipeline.status import week_statuses
    from tagdrift.pipeline.training.baselines import preflight
    from tagdrift.service.runtime import prefect_for

    named = None if weeks is None else parse_weeks(weeks)
    chosen = ",".join(methods or ()).lower().replace(",", " ").split()
    workspace = open_workspace(context)
    state = WorkspaceState(workspace)
    plan = plan_retraining(state, named, chosen)
    due: dict[str, list[list[Week]]] = {}
    for week, its_methods in plan.items():
        for method in methods_to_score(state, week, force, its_methods):
            window = window_before(state, week, workspace.settings.baselines[method])
            due.setdefault(method, []).append(window)
    if due:
        for notice in preflight(workspace, due):
            print_notice(notice)
        with prefect_for(workspace):
            from tagdrift.flows.retrain import retrain_baselines

            retrain_baselines(span(list(plan)), chosen or None, force)
    else:
        print_notice("Everything is up to date.")
    statuses = week_statuses(WorkspaceState(workspace), list(plan))
    if as_json:
        print_json(*statuses)
    else:
        print_weeks(statuses)
