"""The list of commands, and the options that come before any of them."""

from importlib import import_module
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_group

from tagdrift.errors import UsageError

# The summaries stand here so that `--help` imports no command.
COMMANDS = {
    "The weekly pipeline": {
        "demo": "Run the whole pipeline on generated posts.",
        "run": "Add sources, and bring their weeks up to date.",
        "status": "Show each week's state, scores and disk use.",
        "suggest": "Suggest hashtags from the latest weeks.",
        "up": "Run Prefect, MLflow, the schedule and the HTTP API.",
        "backfill": "Rebuild weeks, and re-score those that draw on them.",
        "trends": "Show the hashtags that rose, fell or moved, and write a report.",
        "sql": "Query posts, hashtags and metrics.",
    },
    "Getting posts": {
        "sources": "Add, list and remove the files and folders that runs read.",
        "read": "Preview files, and store nothing.",
        "lookups": "Show what became of listed ids, and what was spent.",
        "collect": "Follow Bluesky's new posts.",
    },
    "Operating it": {
        "serve": "Suggest hashtags over HTTP.",
        "runner": "Serve the deployments to your own Prefect server.",
        "doctor": "Check the machine, the workspace and the servers.",
        "repair": "Replace damaged files from spares and backups.",
        "backup": "Copy the workspace, also while it is in use.",
        "restore": "Make a workspace from a backup.",
    },
    "Removing posts": {
        "erase": "Remove posts for good, and print a receipt.",
        "compliance": "Follow deletions and suspensions on the platforms.",
        "prune": "Drop old weeks' posts and vectors for good.",
    },
    "Comparing methods": {
        "compare": "Score another encoder or ranker beside the served one.",
        "retrain": "Train baselines, and score them on the next week.",
        "train-encoder": "Fine-tune an encoder once, on reserved weeks.",
        "study": "Compare methods over time, and write a report.",
    },
    "Change of meaning": {
        "change": "Find the words and hashtags that changed meaning.",
        "adapt": "Adapt a masked language model to a later period.",
    },
}
# The others are refused before they begin, and not once they have changed something.
_FOR_SERVING = {"serve", "status", "suggest"}
_PLAIN: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None}


def lacking(package: str) -> UsageError:
    return UsageError(
        f"That needs the whole install of tagdrift, and this one has no {package}.",
        "Make it with `./uvw sync`, or use Compose's `runner`. Both can share this workspace.",
    )


class _LazyCommands(TyperGroup):
    """A command is the function, or the group, of its name in the module of its name."""

    def __init__(self, **options: Any) -> None:
        # Only the names, which is all that Typer needs for its "Did you mean".
        options["commands"] = dict.fromkeys(chain.from_iterable(COMMANDS.values()))
        super().__init__(**options)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(self.commands)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            return None
        if cmd_name not in _FOR_SERVING and not find_spec("prefect"):
            raise lacking("Prefect")
        name = cmd_name.replace("-", "_")
        command = getattr(import_module(f"tagdrift.cli.{name}"), name)
        parent = typer.Typer(**_PLAIN)
        if isinstance(command, typer.Typer):
            parent.add_typer(command, name=cmd_name)
        else:
            parent.command(cmd_name)(command)
        return get_group(parent).commands[cmd_name]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, summaries in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in summaries.items()])


app = typer.Typer(cls=_LazyCommands, pretty_exceptions_enable=False, **_PLAIN)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("tagdrift"))
        raise typer.Exit


@app.callback()
def tagdrift(
    context: typer.Context,
    workspace: Annotated[
        Path | None,
        typer.Option(
            "--workspace",
            "-w",
            metavar="DIR",
            help="The folder that holds everything. Default: $TAGDRIFT_WORKSPACE, or ./workspace.",
        ),
    ] = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Hashtag suggestions that stay right as hashtags change. Start with `tagdrift demo`."""
    context.obj = workspace
