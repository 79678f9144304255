"""Measures tagdrift at the paper's scale, beside what a user would assemble instead."""

import sys
import traceback
from argparse import ArgumentParser, ArgumentTypeError
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import tagdrift.search  # noqa: F401 (sets how OpenMP waits, for the peers too)
from benchmarks.arguments import some_of
from benchmarks.bench import REAL_POSTS, Bench
from benchmarks.plot import draw
from benchmarks.results import load, machine, save, table
from benchmarks.sections import SECTIONS
from benchmarks.timing import stopwatch


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=data_folder, help=f"the folder that holds {REAL_POSTS}")
    parser.add_argument("scratch", type=Path, help="for workspaces and results; about 8 GB")
    parser.add_argument(
        "--only",
        type=some_of([*SECTIONS, "none"]),
        default=SECTIONS,
        help=f"some of {','.join(SECTIONS)}; or none, to make just the table and the plot",
    )
    parser.add_argument("--scale", type=share, default=1, help="of every size, for a quick trial")
    parser.add_argument("--encoder", default="static", help="for the generated weeks")
    parser.add_argument("--real", type=Path, help=f"a built workspace of {REAL_POSTS}, to read")


def data_folder(given: str) -> Path:
    if not Path(given, REAL_POSTS).is_file():
        raise ArgumentTypeError(f"there is no {REAL_POSTS} in {given}")
    return Path(given)


def share(given: str) -> float:
    if not 0.01 <= float(given) <= 1:
        raise ArgumentTypeError("it runs from 0.01 to 1")
    return float(given)


def run_section(bench: Bench, section: str) -> bool:
    """Whether it was measured. A section that fails does not stop the others."""
    print(f"Measuring {section}...", file=sys.stderr)
    record = {"scale": bench.scale, "machine": machine()}
    try:
        with stopwatch() as elapsed:
            result = import_module(f"benchmarks.sections.{section}").measure(bench)
    except Exception:
        traceback.print_exc()
        return False
    save(bench.scratch, section, {**record, "seconds": elapsed.seconds, **asdict(result)})
    print(f"That took {elapsed.seconds:.0f} s.", file=sys.stderr)
    return True


def run(
    data: Path, scratch: Path, only: list[str], scale: float, encoder: str, real: Path | None
) -> None:
    bench = Bench(data, scratch.resolve(), scale, encoder, real)
    bench.scratch.mkdir(parents=True, exist_ok=True)
    failed = [name for name in SECTIONS if name in only and not run_section(bench, name)]
    if results := load(bench.scratch, SECTIONS):
        (bench.scratch / "performance.md").write_text(table(results), encoding="utf-8")
        draw(results, bench.scratch / "performance.png")
        print(table(results))
    if failed:
        sys.exit(f"Not measured: {', '.join(failed)}.")
