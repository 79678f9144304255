"""How the cost of a week grows with its posts."""

from functools import reduce
from operator import add

import numpy as np

from benchmarks import PAPERS_WEEK
from benchmarks.bench import Bench
from benchmarks.corpus import week_name
from benchmarks.results import Figure, Result
from benchmarks.timing import seconds_of
from benchmarks.workspaces import first_week
from tagdrift.pipeline.history import history_of
from tagdrift.pipeline.state import WorkspaceState

SIZES = (50_000, 150_000, PAPERS_WEEK)
QUERIES, NEIGHBOURS = 1_000, 20


def measure(bench: Bench) -> Result:
    building, searching = [], []
    for posts in map(bench.scaled, SIZES):
        workspace, stages = first_week(bench, posts)
        building.append(reduce(add, stages.values()).figure(f"Hydrate to index, {posts:,} posts"))
        week = history_of(WorkspaceState(workspace), week_name(0))
        spread = np.linspace(0, week.posts.height - 1, QUERIES, dtype=np.intp)
        queries = week.search.vectors(spread).astype(np.float16)
        milliseconds = 1e3 * seconds_of(week.search.nearest, queries, NEIGHBOURS) / QUERIES
        searching.append(Figure(f"A query in a batch, {posts:,} posts", "ms", milliseconds))
    return Result("Growth with the size of a generated week", building + searching)
