"""Each stage up to a week's shards, beside what a user would assemble instead."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import PAPERS_WEEK
from benchmarks.bench import Bench
from benchmarks.corpus import week_name
from benchmarks.peers import pandas_week, plain_index, static_embedding
from benchmarks.processes import call
from benchmarks.results import Result
from benchmarks.workspaces import first_week
from tagdrift.encoders.options import is_static
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState


def measure(bench: Bench) -> Result:
    rows, week = bench.scaled(PAPERS_WEEK), week_name(0)
    workspace, ours = first_week(bench, rows)
    state = WorkspaceState(workspace)
    posts, vectors = (
        workspace.week(week).path(INDEX.result(state, week), role) for role in ("posts", "vectors")
    )
    with TemporaryDirectory(dir=bench.scratch) as folder:
        target = Path(folder, "result")
        read = call(pandas_week.read_and_filter, *bench.generated(rows, weeks=1), target)
        is_alike = is_static(bench.encoder)
        encoded = call(static_embedding.encode, state.pin, posts, target) if is_alike else None
        indexed = call(plain_index.index_week, posts, vectors, target)
    figures = [
        (ours["hydrate"] + ours["filter"]).figure("Hydrate and filter, beside pandas", read),
        ours["encode"].figure("Encode, beside StaticEmbedding" if encoded else "Encode", encoded),
        ours["index"].figure("Index, beside FAISS IVF-Flat", indexed),
    ]
    return Result(f"The stages of a generated week of {rows:,} posts", figures)
