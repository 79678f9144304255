"""Wall time and peak memory of each command and of the Python call, on a small and a large input.

The small input is the file's first four weeks. Each command is a fresh process, as users run it.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from tagdrift.weeks import FORMAT, parse_weeks, span

TAGDRIFT = [sys.executable, "-m", "tagdrift"]
SENTENCE = "Our veterans deserve the best care that this country can give"
PYTHON_CALL = "import sys, tagdrift; tagdrift.open(sys.argv[1]).suggest([sys.argv[2]])"


def measure(command: list[object]) -> str:
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    if usage.ru_maxrss <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        return f"{seconds:.1f} s"  # a child starts with its parent's peak, which hides a lower one
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return f"{seconds:.1f} s, {megabytes:,.0f} MB"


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
        name: measure([*TAGDRIFT, "--workspace", workspace, *arguments])
        for name, arguments in commands.items()
    }
    call = [sys.executable, "-c", PYTHON_CALL, workspace, SENTENCE]
    return figures | {"`tagdrift.open().suggest()`": measure(call)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts", type=Path, help="Parquet with id, created_at and text")
    parser.add_argument("weeks", help="the large input, such as 2021-W01..2021-W48")
    parser.add_argument("folder", type=Path, help="a new folder for the workspaces")
    arguments = parser.parse_args()
    folder, first_weeks = arguments.folder, parse_weeks(arguments.weeks)[:4]
    folder.mkdir(parents=True)

    posts = pl.read_parquet(arguments.posts)
    is_early = pl.col("created_at").dt.strftime(FORMAT).is_in(list(map(str, first_weeks)))
    posts.filter(is_early).write_parquet(folder / "small.parquet")
    lines = posts["text"].str.replace_all(r"\s+", " ").sample(5000, seed=0)
    for name, count in (("small", 50), ("large", 5000)):
        (folder / f"{name}.txt").write_text("\n".join(lines.head(count)), encoding="utf-8")

    small = measure_all(
        folder / "small.parquet", span(first_weeks), folder / "small", folder / "small.txt"
    )
    large = measure_all(arguments.posts, arguments.weeks, folder / "large", folder / "large.txt")
    print("| Command | Small | Large |\n|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]} | {large[name]} |")
    for command in ("--help", "doctor", "demo"):
        print(
            f"| `{command}` | {measure([*TAGDRIFT, '--workspace', folder / 'demo', command])} | |"
        )


if __name__ == "__main__":
    main()
