"""How long an erasure takes, beside a cold rebuild and beside retraining the baselines.

Each case works on a copy of a built workspace. The command is a fresh process, as users run it.
The rebuild and the trainings are timed with --time-rivals; otherwise their times are those that
the workspace's manifests recorded, which leave out Prefect, tracking and start-up.
"""

import json
import os
import shutil
import subprocess
from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import polars as pl

import tagdrift
from benchmarks.arguments import add_built_workspace
from benchmarks.processes import command_line
from benchmarks.results import print_table
from benchmarks.timing import seconds_of, stopwatch
from benchmarks.workspaces import temporary_copy
from tagdrift.ledger.requests import queue
from tagdrift.ledger.tombstones import Tombstones, post_names
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.baselines import trained_model
from tagdrift.pipeline.training.store import stored_models
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.tables import load_posts
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import span

BASELINES = ("linear", "classifier")
RIVALS = ("rebuild", *BASELINES)
HEADER = ["Erased", "Posts", "Weeks", "Unserved", "Off the disk", "Rebuild / that"]
SHARE = 0.017  # of the paper's posts, this many were deleted within its study


def timed(workspace: Path, *arguments: object) -> tuple[float, str]:
    line = command_line(workspace, *arguments)
    with stopwatch() as elapsed:
        done = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True)
    return elapsed.seconds, done.stdout


def cases(state: WorkspaceState) -> dict[str, tuple[list[str], list[str]]]:
    posts = pl.concat(
        load_posts(state.workspace.week(week), filtered)
        for week in state.started_weeks
        if (filtered := FILTER.result(state, week))
    )
    return {
        "One served post": ([posts["id"][-1]], []),
        "The most prolific author": ([], [posts["author"].mode().sort()[0]]),
        f"{SHARE:.1%} of all posts": (posts["id"].sample(fraction=SHARE, seed=0).to_list(), []),
    }


def until_unserved(original: Workspace, ids: list[str], authors: list[str]) -> float:
    """From the request to the first answer that honours it, in a process that is serving."""
    with temporary_copy(original) as workspace:
        suggester = tagdrift.open(workspace.root)
        suggester.suggest(["The first text is slow"])
        with stopwatch() as elapsed:
            queue(workspace, ids, authors)
            suggester.suggest(["Our veterans deserve the best care"])
        return elapsed.seconds


def until_off_disk(original: Workspace, ids: list[str], authors: list[str]) -> tuple[float, str]:
    with temporary_copy(original) as workspace:
        (listing := workspace.root.with_name("ids.txt")).write_text("\n".join(ids))
        named = ["--ids", listing] if ids else ["--author", *authors]
        return timed(workspace.root, "erase", *named, "--yes", "--json")


def recorded_rivals(state: WorkspaceState) -> dict[str, float]:
    workspace = state.workspace
    stores = [*workspace.record_stores(), *map(workspace.week, state.started_weeks)]
    manifests = (found for store in stores for found in store.read_all(Manifest).values())
    # A study's vectors lie among the weeks too, and no rebuild makes them.
    rebuilt = (manifest for manifest in manifests if manifest.on_erase != "drop")
    seconds = {"rebuild": sum(manifest.seconds for manifest in rebuilt)}
    models = stored_models(workspace).values()
    for method in BASELINES:
        if trainings := [model.seconds for model in models if model.method == method]:
            seconds[method] = median(trainings)
    return seconds


def time_rival(state: WorkspaceState, rival: str) -> float:
    with temporary_copy(state.workspace) as workspace:
        if rival == "rebuild":
            for name in ("sources", "weeks", "models", "studies"):
                shutil.rmtree(workspace.root / name, ignore_errors=True)
            return timed(workspace.root, "run", "--weeks", span(state.started_weeks))[0]
        options = workspace.settings.baselines[rival]
        window = state.started_weeks[-options.weeks :]
        return trained_model(workspace, options, window, force=True).manifest.seconds


def matching_rate(rows: int = 2_000_000) -> float:
    """Rows a second that are checked against a ledger of a million ids."""
    ids = (pl.int_range(rows, eager=True) + 10**18).cast(pl.String)
    posts = pl.DataFrame({"id": ids, "author": ids.str.tail(5), "author_id": ids.str.tail(5)})
    posts = posts.with_columns(
        created_at=datetime(2021, 1, 4, tzinfo=UTC), text="A short post, with its number: " + ids
    )
    tombstones = Tombstones.of("key", post_names(ids.head(1_000_000)))
    return rows / seconds_of(tombstones.matches, posts)


def erasure_rows(state: WorkspaceState, rebuild_seconds: float) -> Iterator[list[str]]:
    for name, named in cases(state).items():
        unserved = until_unserved(state.workspace, *named)
        seconds, printed = until_off_disk(state.workspace, *named)
        receipt = json.loads(printed)
        counts = f"{receipt['posts']:,}", str(len(receipt["weeks"]))
        times = f"{unserved:.2f} s", f"{seconds:.1f} s", f"{rebuild_seconds / seconds:.0f}"
        yield [name, *counts, *times]


def add_arguments(parser: ArgumentParser) -> None:
    add_built_workspace(parser)
    parser.add_argument("--time-rivals", nargs="+", choices=RIVALS, default=[])


def run(workspace: Workspace, time_rivals: list[str]) -> None:
    state = WorkspaceState(workspace)
    rivals = recorded_rivals(state) | {rival: time_rival(state, rival) for rival in time_rivals}
    for rival in RIVALS:
        how = "timed now" if rival in time_rivals else "from manifests"
        print(f"{rival}:", f"{rivals[rival]:.1f} s, {how}" if rival in rivals else "no record")
    print()
    print_table(HEADER, erasure_rows(state, rivals["rebuild"]))
    print(f"\nChecked against the ledger: {matching_rate():,.0f} rows a second.")
    print(f"Load: {os.getloadavg()[0]:.1f}")
