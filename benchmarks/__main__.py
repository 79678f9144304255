"""Measures tagdrift at the paper's scale, beside what a user would assemble instead."""

import argparse
import sys
import time
import traceback
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import tagdrift.search  # noqa: F401 (sets how OpenMP waits, for the peers too)
from benchmarks.bench import REAL_POSTS, Bench
from benchmarks.plot import draw
from benchmarks.results import load, machine, save, table
from benchmarks.sections import SECTIONS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder that holds {REAL_POSTS}")
    parser.add_argument("scratch", type=Path, help="for workspaces and results; about 8 GB")
    parser.add_argument(
        "--only",
        type=lambda names: names.split(","),
        default=SECTIONS,
        help=f"some of {','.join(SECTIONS)}; or none, to make just the table and the plot",
    )
    parser.add_argument("--scale", type=float, default=1, help="of every size, for a quick trial")
    parser.add_argument("--encoder", default="static", help="for the generated weeks")
    parser.add_argument("--real", type=Path, help=f"a built workspace of {REAL_POSTS}, to read")
    arguments = parser.parse_args()
    if unknown := sorted({*arguments.only} - {*SECTIONS, "none"}):
        parser.error(f"there is no section {unknown[0]!r}")
    if not (arguments.data / REAL_POSTS).is_file():
        parser.error(f"there is no {REAL_POSTS} in {arguments.data}")
    if not 0.01 <= arguments.scale <= 1:
        parser.error("--scale runs from 0.01 to 1")
    return arguments


def run_section(bench: Bench, section: str) -> bool:
    """One that fails costs no other its turn."""
    print(f"Measuring {section}...", file=sys.stderr)
    started, before = time.perf_counter(), machine()
    try:
        result = import_module(f"benchmarks.sections.{section}").measure(bench)
    except Exception:
        traceback.print_exc()
        return False
    seconds = time.perf_counter() - started
    record = {"scale": bench.scale, "machine": before, "seconds": seconds, **asdict(result)}
    save(bench.scratch, section, record)
    print(f"That took {seconds:.0f} s.", file=sys.stderr)
    return True


def main() -> None:
    given = parse_arguments()
    bench = Bench(given.data, given.scratch.resolve(), given.scale, given.encoder, given.real)
    bench.scratch.mkdir(parents=True, exist_ok=True)
    failed = [name for name in SECTIONS if name in given.only and not run_section(bench, name)]
    if results := load(bench.scratch, SECTIONS):
        (bench.scratch / "performance.md").write_text(table(results), encoding="utf-8")
        draw(results, bench.scratch / "performance.png")
        print(table(results))
    if failed:
        sys.exit(f"Not measured: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
