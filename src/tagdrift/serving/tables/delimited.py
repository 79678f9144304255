"""CSV and its relatives. Every cell stays the text that it was, so no id is rounded."""

import csv
import logging
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import polars as pl

from tagdrift.reports.cells import as_cells, harmless
from tagdrift.serving.tables.table import (
    ADDED,
    CsvLayout,
    InputTable,
    Rows,
    Write,
    check_text,
    distinct,
    in_batches,
)
from tagdrift.sources.formats.dialects import Dialect, dialect_of, has_inner_returns
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import UNDECODED, Stream

log = logging.getLogger(__name__)

_IF_PLAIN = "If it has a text on each line, end its name in .txt."
_NO_ROW = re.compile(r"\s+|```")  # but `""` is a row, of a table with one column
_RETURN = "\udc0d"  # stands in for one within a line, which pandas writes without quotes


def read(stream: Stream, options: ReadOptions) -> InputTable:
    dialect = dialect_of(stream, options, required=["text"])
    if not dialect.names:
        raise stream.error("has no row of column names.", f"Add one, such as `text`. {_IF_PLAIN}")
    if titles := sum(map(bool, islice(stream.lines(), max(0, dialect.skip - 1)))):
        log.warning("%s: left out the lines above its column names: %d.", stream.name, titles)
    has_mark = stream.start.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE))
    layout = CsvLayout(dialect.names, dialect.separator, has_mark)
    schema = pl.Schema(dict.fromkeys(distinct(layout.names), pl.String))

    def batches() -> Iterator[Rows]:
        for rows in in_batches(_rows(stream, dialect), lambda row: sum(map(len, row))):
            columns = [[cell or None for cell in column] for column in zip(*rows, strict=True)]
            yield Rows(pl.DataFrame(columns, schema, orient="col"))

    length = sum(1 for _ in _rows(stream, dialect))
    return InputTable(stream.name, schema, length, batches, layout)


def _rows(stream: Stream, dialect: Dialect) -> Iterator[list[str]]:
    """A row that cannot be given back as it was is refused, since none may be left out."""
    lines, skip, separator = _lines(stream), dialect.skip, dialect.separator
    above = list(islice(lines, skip))
    is_spaced = bool(above) and above[-1].count(f"{separator} ") >= len(dialect.names) - 1 > 0
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_spaced, strict=True)
    width, line, remedy = len(dialect.names), skip + 1, f"Export it again as CSV. {_IF_PLAIN}"
    try:
        for cells in reader:
            if "".join(cells[width:]).strip():
                cause = f"has {len(cells)} cells, and the row of names has {width}."
                raise stream.error(cause, remedy, line)
            if _RETURN in (joined := "".join(cells)):
                cells = [cell.replace(_RETURN, "\r") for cell in cells]
            if UNDECODED.search(joined):
                cause = f"is cut short, or is not {stream.encoding.upper()} text."
                raise stream.error(cause, "Save it as CSV UTF-8, or set `read.encoding`.", line)
            if len(cells) > 1 or (cells and not _NO_ROW.fullmatch(joined)):
                yield cells[:width] + [""] * (width - len(cells))
            line = skip + reader.line_num + 1
    except csv.Error:
        raise stream.error("has a quote that is stray or never closed.", remedy, line) from None


def _lines(stream: Stream) -> Iterator[str]:
    ends_in_feeds = b"\r" not in stream.start or has_inner_returns(stream)
    for line in stream.lines(as_written=ends_in_feeds):
        body = line.rstrip("\r")
        yield body.replace("\r", _RETURN) + line[len(body) :] + "\n"


@contextmanager
def writing(path: Path, table: InputTable, suffix: str) -> Iterator[Write]:
    check_text(table)
    layout = table.csv or CsvLayout(table.schema.names())
    separator = "\t" if suffix == ".tsv" else layout.separator.replace("\t", ",")

    def write_frame(frame: pl.DataFrame) -> None:
        frame.write_csv(file, include_header=False, separator=separator)

    def write(rows: Rows, added: pl.DataFrame) -> None:
        columns = rows.frame if table.csv else harmless(rows.frame)
        write_frame(as_cells(columns.hstack(added)))

    names = pl.DataFrame([[name or None for name in (*layout.names, *ADDED)]], orient="row")
    with path.open("wb", buffering=0) as file:
        file.write(BOM_UTF8 if layout.has_mark else b"")
        write_frame(names if table.csv else harmless(names))
        yield write
