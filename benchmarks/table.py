"""The rate and the peak memory of `suggest --file --out`, on a table and on a tenth of it.

The rows are drawn from the file, each with its author and time. The rate leaves out the start: it
is the rows that the large table has more, over the time that it takes more.
"""

import tempfile
from argparse import ArgumentParser
from pathlib import Path

import polars as pl

from benchmarks.arguments import add_built_workspace
from benchmarks.processes import command
from benchmarks.results import machine, print_table
from tagdrift.storage.workspace import Workspace

WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
}


def add_arguments(parser: ArgumentParser) -> None:
    add_built_workspace(parser)
    parser.add_argument("posts", type=Path, help="Parquet with created_at, author and text")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--format", dest="suffix", choices=WRITERS, default="parquet")


def run(workspace: Workspace, posts: Path, rows: int, suffix: str) -> None:
    table = pl.read_parquet(posts).sample(rows, with_replacement=True, seed=0)
    spent = {}
    with tempfile.TemporaryDirectory() as folder:
        given, tagged = (Path(folder, f"{name}.{suffix}") for name in ("posts", "tagged"))
        for length in (rows // 10, rows):
            WRITERS[suffix](table.head(length), given)
            spent[length] = command(workspace.root, "suggest", "--file", given, "--out", tagged)
    figures = [
        [f"{length:,}", f"{usage.seconds:,.1f} s", f"{usage.peak():,.0f} MB"]
        for length, usage in spent.items()
    ]
    print_table([f"Rows of {suffix}", "The command", "Peak memory"], figures)
    rate = (rows - rows // 10) / (spent[rows].seconds - spent[rows // 10].seconds)
    print(f"\n{rate:,.0f} rows a second, with {workspace.settings.encoder.model} on {machine()}.")
