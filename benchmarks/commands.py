"""Wall time and peak memory of each command and of the Python call, on a small and a large input.

The small input is the file's first four weeks. Each command is a fresh process, as users run it.

With --beside, only `run` and a cold `suggest` are timed, on the large input, in this checkout
and in the other.
"""

import os
import resource
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, ArgumentTypeError
from itertools import chain
from operator import itemgetter
from pathlib import Path

import polars as pl

from benchmarks import SENTENCE
from benchmarks.processes import command_line, peak_megabytes, python
from benchmarks.results import Figure, Result, machine, print_table, section_table
from benchmarks.timing import stopwatch
from tagdrift.encoders.options import DEFAULT_MODEL
from tagdrift.weeks import FORMAT, parse_weeks, span

THIS_CHECKOUT = Path(__file__).resolve().parents[1]
ROUNDS = 5  # of a cold `suggest`, in turns. The median counts
PYTHON_CALL = "import sys, tagdrift; tagdrift.open(sys.argv[1]).suggest([sys.argv[2]])"


def spent_on(command: list[str], checkout: Path = THIS_CHECKOUT) -> tuple[float, float | None]:
    """The seconds, and the peak megabytes."""
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    with tempfile.TemporaryFile() as log:
        with stopwatch() as elapsed:
            process = subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=log, env=environment
            )
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    # A child starts with its parent's peak, which hides a lower one.
    is_hidden = usage.ru_maxrss <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return elapsed.seconds, None if is_hidden else peak_megabytes(usage)


def measure(command: list[str]) -> str:
    seconds, megabytes = spent_on(command)
    return f"{seconds:.1f} s" + (f", {megabytes:,.0f} MB" if megabytes else "")


def run_beside(other: Path, posts: Path, weeks: str, folder: Path, encoder: str) -> Result:
    """Each first builds a few weeks untimed: a machine fetches, distils and compiles only once."""
    spent, asked = [], {}
    for name, checkout in (("ours", THIS_CHECKOUT), ("beside", other)):
        for root, some in ((f"{name}-warm-up", span(parse_weeks(weeks)[:2])), (name, weeks)):
            line = command_line(folder / root, "run", posts, "--weeks", some, "--encoder", encoder)
            last = spent_on(line, checkout)
        spent.append(last)
        asked[checkout, name] = command_line(folder / name, "suggest", SENTENCE)
    rounds = [[spent_on(line, at) for (at, _), line in asked.items()] for _ in range(ROUNDS)]
    medians = [sorted(tries, key=itemgetter(0))[ROUNDS // 2] for tries in zip(*rounds, strict=True)]
    figures = [
        Figure(work, "s", *chain.from_iterable(zip(*pair, strict=True)))
        for work, pair in {f"`run` of {weeks}": spent, "A cold `suggest`": medians}.items()
    ]
    return Result(f"Beside {other.name}, with `--encoder {encoder}`", figures, f"On {machine()}.")


def measure_all(
    posts: Path, weeks: str, workspace: Path, texts: Path, encoder: str
) -> dict[str, str]:
    commands: dict[str, list[object]] = {
        "`read`": ["read", posts],
        "`run`": ["run", posts, "--weeks", weeks, "--encoder", encoder],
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
    parser.add_argument("--encoder", default=DEFAULT_MODEL)
    parser.add_argument("--beside", type=checkout_at, help="another checkout of tagdrift")


def checkout_at(given: str) -> Path:
    if not Path(given, "src", "tagdrift").is_dir():
        raise ArgumentTypeError(f"there is no src/tagdrift in {given}")
    return Path(given).resolve()


def run(posts: Path, weeks: str, folder: Path, encoder: str, beside: Path | None) -> None:
    first_weeks = parse_weeks(weeks)[:4]
    folder.mkdir(parents=True)
    if beside:
        print(section_table(run_beside(beside, posts, weeks, folder, encoder)))
        return

    table = pl.read_parquet(posts)
    is_early = pl.col("created_at").dt.strftime(FORMAT).is_in(list(map(str, first_weeks)))
    table.filter(is_early).write_parquet(folder / "small.parquet")
    lines = table["text"].str.replace_all(r"\s+", " ").sample(5000, seed=0)
    for name, count in (("small", 50), ("large", 5000)):
        (folder / f"{name}.txt").write_text("\n".join(lines.head(count)), encoding="utf-8")

    small = measure_all(
        folder / "small.parquet", span(first_weeks), folder / "small", folder / "small.txt", encoder
    )
    large = measure_all(posts, weeks, folder / "large", folder / "large.txt", encoder)
    rows = [[name, small[name], large[name]] for name in small]
    for command in ("--help", "doctor", "demo"):
        rows.append([f"`{command}`", measure(command_line(folder / "demo", command)), ""])
    print_table(["Command", "Small", "Large"], rows)
