"""How the cost of a week grows with its posts."""

import time
from functools import reduce
from operator import add

import numpy as np

from benchmarks import PAPERS_WEEK
from benchmarks.bench import Bench
from benchmarks.corpus import week_name
from benchmarks.results import Figure, Result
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
        queries, started = week.search.vectors(spread).astype(np.float16), time.perf_counter()
        week.search.nearest(queries, NEIGHBOURS)
        each = 1e3 * (time.perf_counter() - started) / QUERIES
        searching.append(Figure(f"A query in a batch, {posts:,} posts", "ms", each))
    return Result("Growth with the size of a generated week", building + searching)
