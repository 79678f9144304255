"""Results on stdout, and notices on stderr."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

VERDICTS = {1: "better", 0: "no clear difference", -1: "worse"}  # by the sign of a gain

_JSON = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_NUMBER = re.compile(r"[-\d,.]*( [kMGT]?B)?")


def print_json(*rows: object) -> None:
    """A line of UTF-8 JSON for each, whatever the locale. Times end in Z, and NaN is null."""
    sys.stdout.buffer.write(_JSON.encode_lines(rows))


def print_lines(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")


def print_notice(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", file=sys.stderr)


def print_left_out(files: Iterable[Path]) -> None:
    for path in files:
        print_lines(f"Left out {path}: it holds erased posts. Its other rows are stored.")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, with numbers to the right."""
    body = [[printable(cell) for cell in row] for row in rows]
    for row in zip(*map(_aligned, zip(header, *body, strict=True)), strict=True):
        print("  ".join(row).rstrip())


def _aligned(column: Sequence[str]) -> list[str]:
    side = ">" if all(map(_NUMBER.fullmatch, column[1:])) else "<"
    width = max(map(len, column))
    return [f"{cell:{side}{width}}" for cell in column]


def printable(value: object) -> str:
    """One line that cannot steer a terminal, whatever a post holds."""
    text = "" if value is None else _CONTROL.sub(" ", str(value))
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def file_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.0f} {unit}" if unit in ("B", "kB") else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def command_line(workspace: Path, *arguments: str) -> str:
    """A command that works when pasted into the shell that started this one."""
    is_on_path = shutil.which("tagdrift") and "UV_RUN_RECURSION_DEPTH" not in os.environ
    program = "tagdrift" if is_on_path else _nearby(Path(sys.executable).with_name("tagdrift"))
    return shlex.join([program, "--workspace", _nearby(workspace), *arguments])


def _nearby(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
