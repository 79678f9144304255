"""Excel workbooks. Each visible sheet becomes a CSV file, and is read like any other."""

import csv
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from tagdrift.errors import SourceError
from tagdrift.sources.cells import LINE_BREAK
from tagdrift.sources.containers import Opener

MAIN_PART = "xl/workbook.xml"
MAX_ROWS = 1 << 20  # Excel's own limit
IF_LARGE = "If it does hold posts, save it as CSV UTF-8."


def members(path: Path, most_bytes: int) -> dict[str, Opener]:
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
                return {sheet.title: _as_csv(_rows(path, sheet, most_bytes)) for sheet in shown}
        except (SourceError, MemoryError):
            raise
        except Exception:  # openpyxl has no error of its own for a broken part
            raise SourceError(f"{path} is a damaged workbook.", "Save it again.") from None


def _rows(path: Path, sheet: Any, most_bytes: int) -> Iterator[tuple[object, ...]]:
    """Counted as they come: a long text is stored once however many cells have it."""
    sheet.reset_dimensions()  # which many writers state wrongly
    for row in islice(sheet.iter_rows(values_only=True), MAX_ROWS):
        most_bytes -= len(row) + sum(len(cell) for cell in row if isinstance(cell, str))
        if most_bytes < 0:
            cause = f"{path} unpacks to many hundred times its size."
            raise SourceError(cause, IF_LARGE)
        yield row


def _as_csv(rows: Iterable[tuple[object, ...]]) -> Opener:
    """A row is one line, so that messages give its number."""
    lines = io.StringIO()
    csv.writer(lines, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return partial(_opened, lines.getvalue().encode(errors="replace"))


@contextmanager
def _opened(table: bytes) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    with io.BufferedReader(io.BytesIO(table)) as data:
        yield data, data.tell


def _cell(value: object) -> object:
    if isinstance(value, str):
        value = value.replace("_x000D_", "\r")  # as Excel writes a carriage return
        return value.replace("\r\n", "\n").replace("\r", "\n").replace("\n", LINE_BREAK)
    return value
