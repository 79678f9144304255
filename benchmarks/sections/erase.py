"""Erasing one post of the newest week, on a copy of the large workspace."""

import os
import shutil

from benchmarks.bench import Bench
from benchmarks.processes import command
from benchmarks.results import Result
from benchmarks.workspaces import LAST_WEEK, copy_of, large_workspace
from tagdrift.pipeline.history import history_of
from tagdrift.pipeline.state import WorkspaceState


def measure(bench: Bench) -> Result:
    workspace = copy_of(large_workspace(bench), bench.folder("erased"))
    os.sync()  # or the first write would wait for the copy's
    ids = history_of(WorkspaceState(workspace), LAST_WEEK).posts["id"]
    post = ids[len(ids) // 2]
    usage = command(workspace.root, "erase", post, "--yes")
    if post in history_of(WorkspaceState(workspace), LAST_WEEK).posts["id"]:
        raise RuntimeError("The post is still served.")
    shutil.rmtree(workspace.root)
    title = f"Erasing from a generated week of {len(ids):,} posts"
    return Result(title, [usage.figure("`erase` of one post, until it is off the disk")])
