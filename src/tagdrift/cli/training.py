"""Commands that train models."""

import sys
from typing import TYPE_CHECKING, Annotated, cast

import typer

from tagdrift.cli.arguments import WEEKS_HELP, AsJson, open_workspace
from tagdrift.cli.output import command_line, print_json, printable
from tagdrift.predictors.options import Baseline
from tagdrift.weeks import Week, parse_weeks, span

if TYPE_CHECKING:
    from tagdrift.storage.workspace import Workspace

commands = typer.Typer()


@commands.command()
def retrain(
    context: typer.Context,
    weeks: Annotated[
        str | None,
        typer.Option("--weeks", metavar="WEEKS", help="The weeks to score. Default: the newest."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES",
            help="Any of linear,classifier,seq2seq. Default: `methods` in [retrain].",
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Do not reuse stored models.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train baselines on the weeks before a week, and score them on it."""
    from tagdrift.cli.week_table import print_weeks
    from tagdrift.flows.runtime import prefect_for
    from tagdrift.jobs.retrain import plan_retraining
    from tagdrift.jobs.status import week_statuses
    from tagdrift.storage.survey import Survey

    named = None if weeks is None else parse_weeks(weeks)
    chosen = ",".join(methods or ()).lower().replace(",", " ").split()
    workspace = open_workspace(context)
    survey = Survey(workspace)
    plan = plan_retraining(survey, named, chosen)
    due: dict[str, list[list[Week]]] = {}
    for week, its_methods in plan.items():
        for method in survey.methods_to_score(week, force, its_methods):
            window = survey.window(week, workspace.settings.baselines[method])
            due.setdefault(method, []).append(window)
    if due:
        _announce(workspace, due)
        with prefect_for(workspace):
            from tagdrift.flows.retrain import retrain_baselines

            retrain_baselines(span(list(plan)), cast(list[Baseline], chosen) or None, force)
    else:
        print("Everything is up to date.", file=sys.stderr)
    statuses = week_statuses(Survey(workspace), list(plan))
    if as_json:
        for status in statuses:
            print_json(status)
    else:
        print_weeks(statuses)


@commands.command("train-encoder")
def train_encoder(
    context: typer.Context,
    weeks: Annotated[str, typer.Argument(metavar="WEEKS", help=WEEKS_HELP)],
    as_json: AsJson = False,
) -> None:
    """Fine-tune an encoder once on reserved weeks, as the paper does."""
    from tagdrift.flows.runtime import prefect_for
    from tagdrift.jobs.retrain import encoder_weeks
    from tagdrift.storage.survey import Survey

    named = parse_weeks(weeks)
    workspace = open_workspace(context)
    reserved = encoder_weeks(Survey(workspace), named)
    _announce(workspace, {"classifier": [reserved]})
    with prefect_for(workspace):
        from tagdrift.flows.retrain import train_encoder as train_encoder_flow

        folder = train_encoder_flow(span(reserved))
    if as_json:
        print_json({"encoder": folder, "weeks": reserved})
        return
    print(f"Trained on {span(reserved)}. Only later weeks will be scored with it. To use it:")
    print(" ", printable(command_line(workspace.root, "run", "--encoder", folder)))


def _announce(workspace: "Workspace", due: dict[str, list[list[Week]]]) -> None:
    """Checks each method's base model, and says how long its windows will take."""
    from tagdrift.jobs.models import estimate_seconds
    from tagdrift.jobs.retrain import check_base_model

    baselines = workspace.settings.baselines
    for method in due:
        check_base_model(workspace, baselines[method])
    for method, windows in due.items():
        seconds = sum(estimate_seconds(workspace, baselines[method], each) for each in windows)
        if seconds >= 90:
            print(f"Training {method} takes roughly {seconds / 60:,.0f} minutes.", file=sys.stderr)
