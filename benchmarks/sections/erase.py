"""Erasing one post of the newest week, on a copy of the large workspace."""

from benchmarks.bench import Bench
from benchmarks.processes import command
from benchmarks.results import Result
from benchmarks.workspaces import LAST_WEEK, large_workspace, temporary_copy
from tagdrift.pipeline.history import history_of
from tagdrift.pipeline.state import WorkspaceState


def measure(bench: Bench) -> Result:
    with temporary_copy(large_workspace(bench), within=bench.scratch) as workspace:
        ids = history_of(WorkspaceState(workspace), LAST_WEEK).posts["id"]
        post = ids[len(ids) // 2]
        usage = command(workspace.root, "erase", post, "--yes")
        if post in history_of(WorkspaceState(workspace), LAST_WEEK).posts["id"]:
            raise RuntimeError("The post is still served.")
    title = f"Erasing from a generated week of {len(ids):,} posts"
    return Result(title, [usage.figure("`erase` of one post, until it is off the disk")])
