"""Figures, saved as JSON and shown as Markdown. It needs no other library."""

import json
import os
import platform
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Figure:
    work: str
    unit: Literal["s", "ms", "MB", "%", "posts/s", "queries/s"]
    ours: float
    peer: float | None = None
    ours_megabytes: float | None = None  # peak memory
    peer_megabytes: float | None = None

    @property
    def lead(self) -> float | None:
        """How many times as fast, or as small, as the peer we are."""
        if self.peer is None or self.unit == "%":
            return None
        return self.ours / self.peer if self.unit.endswith("/s") else self.peer / self.ours


@dataclass(frozen=True)
class Result:
    title: str
    figures: list[Figure]
    note: str = ""


def machine() -> str:
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    name = next(names, platform.machine())
    return f"{os.cpu_count()} cores of {name}, at a load of {os.getloadavg()[0]:.1f}"


def save(folder: Path, section: str, record: dict[str, Any]) -> None:
    (folder / f"{section}.json").write_text(json.dumps(record, indent=1))


def load(folder: Path, sections: Iterable[str]) -> dict[str, Result]:
    paths = {section: folder / f"{section}.json" for section in sections}
    return {name: _result(json.loads(at.read_bytes())) for name, at in paths.items() if at.exists()}


def table(results: dict[str, Result]) -> str:
    return "\n".join(map(section_table, results.values()))


def section_table(result: Result) -> str:
    has_peers = any(figure.peer is not None for figure in result.figures)
    width = 4 if has_peers else 2
    rows = (_cells(figure)[:width] for figure in result.figures)
    lines = "\n".join(_table_lines(["", "tagdrift", "Beside", "Lead"][:width], rows))
    return f"### {result.title}\n\n{lines}\n" + (f"\n{result.note}\n" if result.note else "")


def print_table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    """Prints each row as soon as it has been measured."""
    for line in _table_lines(header, rows):
        print(line, flush=True)


def _table_lines(header: Sequence[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    yield f"| {' | '.join(header)} |"
    yield "|---" * len(header) + "|"
    for row in rows:
        yield f"| {' | '.join(row)} |"


def _result(record: dict[str, Any]) -> Result:
    trial = f" (a trial at scale {record['scale']:g})" if record["scale"] != 1 else ""
    figures = [Figure(**figure) for figure in record["figures"]]
    return Result(record["title"] + trial, figures, record["note"])


def _cells(figure: Figure) -> list[str]:
    ours = _amount(figure.ours, figure.unit, figure.ours_megabytes)
    if figure.peer is None:
        return [figure.work, ours, "", ""]
    lead = f"{figure.lead:.2f}×" if figure.lead else f"{figure.ours - figure.peer:+.2f} points"
    return [figure.work, ours, _amount(figure.peer, figure.unit, figure.peer_megabytes), lead]


def _amount(value: float, unit: str, megabytes: float | None) -> str:
    decimals = 2 if value < 10 or unit == "%" else 1 if value < 100 else 0
    amount = f"{value:,.{decimals}f}{'' if unit == '%' else ' '}{unit}"
    return amount if megabytes is None else f"{amount}, {megabytes:,.0f} MB"
