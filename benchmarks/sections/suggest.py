"""One `suggest` from a cold start, on the large workspace."""

from operator import attrgetter

from benchmarks import SENTENCE
from benchmarks.bench import Bench
from benchmarks.processes import command
from benchmarks.results import Result
from benchmarks.workspaces import large_workspace
from tagdrift.pipeline.served_window import served_window


def measure(bench: Bench) -> Result:
    workspace = large_workspace(bench)
    runs = [command(workspace.root, "suggest", SENTENCE, "--author", "author1") for _ in range(3)]
    median = sorted(runs, key=attrgetter("seconds"))[1]
    posts = sum(week.posts for week in served_window(workspace).weeks.values())
    return Result(f"Suggesting from {posts:,} generated posts", [median.figure("A cold `suggest`")])
