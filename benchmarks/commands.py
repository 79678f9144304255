"""Wall time and peak memory of each command and of the Python call, on a small and a large input.

The small input is the file's first four weeks. Each command is a fresh process, as users run it.
"""

import os
import resource
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path

import polars as pl

from benchmarks import SENTENCE
from benchmarks.processes import command_line, peak_megabytes, python
from benchmarks.results import print_table
from benchmarks.timing import stopwatch
from tagdrift.weeks import FORMAT, parse_weeks, span

PYTHON_CALL = "import sys, tagdrift; tagdrift.open(sys.argv[1]).suggest([sys.argv[2]])"


def measure(command: list[str]) -> str:
    with tempfile.TemporaryFile() as log:
        with stopwatch() as elapsed:
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    # A child starts with its parent's peak, which hides a lower one.
    if usage.ru_maxrss <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        return f"{elapsed.seconds:.1f} s"
    return f"{elapsed.seconds:.1f} s, {peak_megabytes(usage):,.0f} MB"


def measure_all(posts: Path, weeks: str, workspace: Path, texts: Path) -> dict[str, str]:
    commands: dict[str, list[object]] = {
        "`read`": ["read", posts],
        "`run`": ["run", posts, "--weeks", weeks],
        "`run` again": ["run", posts, "--weeks", weeks],
        "`status`": ["status"],
        "`sql`": ["sql", "SELECT hashtag, sum(posts) FROM hashtags GROUP BY 1 ORDER BY 2 DESC"],
        "`suggest TEXT`": ["suggest", SENTENCE],
        "`suggest --file`": ["suggest", "--file", texts],
        "`backfill` of one week": ["backfill", parse_weeks(weeks)[2]],
        "`backup`": ["backup", f"{workspace}-backup"],
    }
    figures = {
        name: measure(command_line(workspace, *arguments)) for name, arguments in commands.items()
    }
    call = python("-c", PYTHON_CALL, workspace, SENTENCE)
    return figures | {"`tagdrift.open().suggest()`": measure(call)}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("posts", type=Path, help="Parquet with id, created_at and text")
    parser.add_argument("weeks", help="the large input, such as 2021-W01..2021-W48")
    parser.add_argument("folder", type=Path, help="a new folder for the workspaces")


def run(posts: Path, weeks: str, folder: Path) -> None:
    first_weeks = parse_weeks(weeks)[:4]
    folder.mkdir(parents=True)

    table = pl.read_parquet(posts)
    is_early = pl.col("created_at").dt.strftime(FORMAT).is_in(list(map(str, first_weeks)))
    table.filter(is_early).write_parquet(folder / "small.parquet")
    lines = table["text"].str.replace_all(r"\s+", " ").sample(5000, seed=0)
    for name, count in (("small", 50), ("large", 5000)):
        (folder / f"{name}.txt").write_text("\n".join(lines.head(count)), encoding="utf-8")

    small = measure_all(
        folder / "small.parquet", span(first_weeks), folder / "small", folder / "small.txt"
    )
    large = measure_all(posts, weeks, folder / "large", folder / "large.txt")
    rows = [[name, small[name], large[name]] for name in small]
    for command in ("--help", "doctor", "demo"):
        rows.append([f"`{command}`", measure(command_line(folder / "demo", command)), ""])
    print_table(["Command", "Small", "Large"], rows)
