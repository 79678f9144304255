"""`tagdrift train-encoder`."""

from typing import Annotated

import typer

from tagdrift.cli.arguments import WEEKS_HELP, AsJson, open_workspace
from tagdrift.cli.output import command_line, print_json, print_notice, printable
from tagdrift.weeks import parse_weeks, span


def train_encoder(
    context: typer.Context,
    weeks: Annotated[str, typer.Argument(metavar="WEEKS", help=WEEKS_HELP)],
    as_json: AsJson = False,
) -> None:
    """Fine-tune an encoder once on reserved weeks, as the paper does."""
    from tagdrift.pipeline.state import WorkspaceState
    from tagdrift.pipeline.training.baselines import encoder_weeks, preflight
    from tagdrift.service.runtime import prefect_for

    named = parse_weeks(weeks)
    workspace = open_workspace(context)
    reserved = encoder_weeks(WorkspaceState(workspace), named)
    for notice in preflight(workspace, {"classifier": [reserved]}):
        print_notice(notice)
    with prefect_for(workspace):
        from tagdrift.flows.retrain import train_encoder as train_encoder_flow

        folder = train_encoder_flow(span(reserved))
    if as_json:
        print_json({"encoder": folder, "weeks": reserved})
        return
    print(f"Trained on {span(reserved)}. Only later weeks will be scored with it. To use it:")
    print(" ", printable(command_line(workspace.root, "run", "--encoder", folder)))
