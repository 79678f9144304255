"""How long an erasure takes, beside a cold rebuild and beside retraining the baselines.

Each case works on a copy of a built workspace. The command is a fresh process, as users run it.
The rebuild and the trainings are timed with --time-rivals; otherwise their times are those that
the workspace's manifests recorded, which leave out Prefect, tracking and start-up.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import polars as pl

import tagdrift
from tagdrift.ledger.entries import editing_ledger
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

TAGDRIFT = [sys.executable, "-m", "tagdrift"]
BASELINES = ("linear", "classifier")
SHARE = 0.017  # of the paper's posts, this many were deleted within its study


@contextmanager
def copy_of(workspace: Workspace) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(workspace.root, Path(folder) / "workspace")
        with editing_ledger(Workspace.open(copy)) as edit:
            edit.manifest.backups.clear()  # or these erasures would reach the real backups
        os.sync()  # or the first write would wait for the copy's
        yield Workspace.open(copy)


def timed(workspace: Path, *arguments: object) -> tuple[float, str]:
    started = time.perf_counter()
    command = [*TAGDRIFT, "--workspace", workspace, *arguments]
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True)
    return time.perf_counter() - started, done.stdout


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
    with copy_of(original) as workspace:
        suggester = tagdrift.open(workspace.root)
        suggester.suggest(["The first text is slow"])
        started = time.perf_counter()
        queue(workspace, ids, authors)
        suggester.suggest(["Our veterans deserve the best care"])
        return time.perf_counter() - started


def until_off_disk(original: Workspace, ids: list[str], authors: list[str]) -> tuple[float, str]:
    with copy_of(original) as workspace:
        (listing := workspace.root.with_name("ids.txt")).write_text("\n".join(ids))
        named = ["--ids", listing] if ids else ["--author", *authors]
        return timed(workspace.root, "erase", *named, "--yes", "--json")


def recorded_rivals(state: WorkspaceState) -> dict[str, float]:
    workspace = state.workspace
    stores = [*workspace.record_stores(), *map(workspace.week, state.started_weeks)]
    stages = (each for store in stores for each in store.read_all(Manifest).values())
    # A study's vectors lie among the weeks too, and no rebuild makes them.
    seconds = {"rebuild": sum(each.seconds for each in stages if each.on_erase != "drop")}
    models = stored_models(workspace).values()
    for method in BASELINES:
        if trainings := [model.seconds for model in models if model.method == method]:
            seconds[method] = median(trainings)
    return seconds


def time_rival(state: WorkspaceState, rival: str) -> float:
    with copy_of(state.workspace) as workspace:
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
    tombstones = Tombstones.of("key", post_names(ids.head(1_000_000)))
    started = time.perf_counter()
    tombstones.name(posts)
    return rows / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, help="a built one, which is left as it is")
    parser.add_argument("--time-rivals", nargs="+", choices=["rebuild", *BASELINES], default=[])
    arguments = parser.parse_args()
    state = WorkspaceState(Workspace.open(arguments.workspace))
    rivals = recorded_rivals(state)
    rivals |= {rival: time_rival(state, rival) for rival in arguments.time_rivals}
    for rival in ("rebuild", *BASELINES):
        how = "timed now" if rival in arguments.time_rivals else "from manifests"
        print(
            f"{rival}: {rivals[rival]:.1f} s, {how}" if rival in rivals else f"{rival}: no record"
        )

    print(
        "\n| Erased | Posts | Weeks | Unserved | Off the disk | Rebuild / that |\n"
        + "|---" * 6
        + "|"
    )
    for name, named in cases(state).items():
        unserved = until_unserved(state.workspace, *named)
        seconds, printed = until_off_disk(state.workspace, *named)
        receipt = json.loads(printed)
        counts = f"{receipt['posts']:,} | {len(receipt['weeks'])}"
        ratio = rivals["rebuild"] / seconds
        print(f"| {name} | {counts} | {unserved:.2f} s | {seconds:.1f} s | {ratio:.0f} |")
    print(f"\nChecked against the ledger: {matching_rate():,.0f} rows a second.")
    print(f"Load: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
