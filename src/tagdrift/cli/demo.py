"""`tagdrift demo`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from tagdrift.cli.output import printable
from tagdrift.cli.up import ApiPort, MlflowPort, PrefectPort, address_variables
from tagdrift.cli.week_table import print_summary


def demo(
    context: typer.Context,
    up: Annotated[bool, typer.Option("--up", help="End by running `up` on it.")] = False,
    feed: Annotated[bool, typer.Option(help="With --up, keep adding generated posts.")] = True,
    prefect_port: PrefectPort = None,
    mlflow_port: MlflowPort = None,
    api_port: ApiPort = None,
) -> None:
    """Do the whole job on generated posts, in ./tagdrift-demo."""
    from tagdrift.operations.demo import EXAMPLE, set_up_demo
    from tagdrift.service.building import update_weeks
    from tagdrift.serving.suggester import Suggester

    os.environ.update(address_variables(prefect_port, mlflow_port, api_port))  # links use them
    environment = dict(os.environ)
    workspace = set_up_demo(context.obj or Path("tagdrift-demo"))
    update_weeks(workspace, None)
    (suggestions,) = Suggester(workspace.root).suggest([EXAMPLE], top=3)
    print("These posts are generated, so their scores say nothing about real ones.\n")
    print(EXAMPLE, "->", *(printable(f"#{found.hashtag}") for found in suggestions), end="\n\n")
    print_summary(workspace, None, as_json=False, example=EXAMPLE)
    if up:  # it replaces this process, so that the gigabytes it built with are not held for weeks
        print(f"\nTo retrigger a week, run `backfill` in Prefect with {workspace.weeks()[-2]}.\n")
        sys.stdout.flush()
        command = [sys.executable, "-m", "tagdrift", "--workspace", str(workspace.root), "up"]
        os.execve(sys.executable, command + ["--demo-feed"] * feed, environment)
