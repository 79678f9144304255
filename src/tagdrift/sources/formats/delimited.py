"""CSV and its relatives, with each row's true line and a broken row costing only itself."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

import polars as pl

from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import MAY_BE_CUT, TELLING_START
from tagdrift.sources import columns
from tagdrift.sources.contents import SAMPLE_ROWS, Contents
from tagdrift.sources.formats import json_text
from tagdrift.sources.normalize import BATCH_CHARACTERS, BATCH_ROWS, text_column
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import MAX_RECORD, UNDECODED, Stream

SEPARATORS = ",\t;|"
MAX_TITLE_LINES = 50

_ID_OR_URL = re.compile(r"""['=]?"?([0-9][0-9.,eE+]*|(at://|https?://|[\w.]+\.(com|app)/)\S+)"?""")
_NO_ROW_NUMBER = re.compile(r"[0-9]{11}|[eE]\+|/")
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")

csv.field_size_limit(max(MAX_RECORD, csv.field_size_limit()))


@dataclass(frozen=True)
class _Dialect:
    header: columns.Header
    names: list[str]
    separator: str
    skip: int  # the lines above the first row


def recognizes(stream: Stream) -> bool:
    """Any text may be a table, so this format comes last."""
    return True


def contents(stream: Stream, options: ReadOptions) -> Contents:
    if not any(block.strip() for block in stream.blocks()):
        return Contents(stream, lambda: iter(()))
    lines = stream.head.split("\n")
    dialect = _by_header(lines[:MAX_TITLE_LINES], options)
    if {"id", "time"} <= set(dialect.header.missing):
        dialect = _bare_ids(stream, lines[: MAX_TITLE_LINES + SAMPLE_ROWS]) or dialect
    if dialect.header.missing and json_text.has_json_lines(stream):
        return json_text.contents(stream, options)  # a piece of a dump may start in mid-line
    if "id" in dialect.header.missing and _BINARY.search(stream.head[:1000]):
        remedy = "Give Parquet, CSV or JSON: plain, or packed with gzip, zstd or zip."
        raise stream.error("is a binary file of no known format.", remedy)
    rows = (split_row(line, dialect.separator) for line in lines[dialect.skip :][:SAMPLE_ROWS])
    sample = [cell for row in rows if len(row) > 1 for cell in row]
    return Contents(
        stream, lambda: _raw_posts(stream, dialect), dialect.header, dialect.names, sample
    )


def split_row(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _by_header(lines: list[str], options: ReadOptions) -> _Dialect:
    """The line and separator that give the most known columns, or else the most names."""
    dialects = [_Dialect(columns.Header(()), [], ",", 0)]
    for number, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            names = split_row(line, separator)
            header = columns.match_header(names, options.columns)
            if header.matches or (len(names) > 1 and all(map(columns.is_a_name, names))):
                dialects.append(_Dialect(header, names, separator, number))
        if not dialects[-1].header.missing:
            break
    return min(dialects, key=_misfit)


def _misfit(dialect: _Dialect) -> tuple[int, int, int]:
    return len(dialect.header.missing), -len(dialect.header.matches), -len(dialect.names)


def _bare_ids(stream: Stream, lines: list[str]) -> _Dialect | None:
    """A table with no header, if most of its lines start with an id or a URL."""
    separator = max(SEPARATORS, key="".join(lines).count)
    rows = {number: split_row(line, separator) for number, line in enumerate(lines) if line.strip()}
    with_ids = [number for number, row in rows.items() if _ID_OR_URL.fullmatch(row[0].strip())]
    if not with_ids or len(with_ids) * 2 < len(rows):
        return None
    # pandas and R number the rows, and X would sell the posts of 2006 that have those ids.
    long = Counter(
        place
        for number in with_ids
        for place, cell in enumerate(rows[number][: columns.MAX_COLUMNS])
        if _ID_OR_URL.fullmatch(cell.strip()) and _NO_ROW_NUMBER.search(cell)
    )
    if len(rows) == 1 and len(long) > 1:
        raise stream.error("has all its ids on one line.", "Put one on each line.")
    column = min((place for place in long if long[place] * 2 > len(with_ids)), default=0)
    names = [""] * max(len(rows[with_ids[0]]), column + 1)
    names[column] = " "  # unlike the others, and still no name to show
    return _Dialect(columns.Header((("id", " "),)), names, separator, with_ids[0])


class _Lines:
    """Feeds the CSV parser, and takes lines back when an open quote has swallowed them."""

    def __init__(self, stream: Stream, skip: int) -> None:
        self.stream = stream
        self.source = islice(stream.lines(), skip, None)
        self.ahead = deque(islice(self.source, 1))
        self.taken: list[str] = []
        self.size = self.taken_back = 0

    def __iter__(self) -> Iterator[str]:
        while self.ahead and self.size <= MAX_RECORD:
            if (following := next(self.source, None) if len(self.ahead) < 2 else None) is not None:
                self.ahead.append(following)
            self.taken.append(line := self.ahead.popleft())
            self.size += len(line) + 1
            yield line + "\n"

    def take_back(self, line: int) -> None:
        """Leaves only the row's first line taken."""
        self.taken_back += len(self.taken) - 1
        if self.taken_back > 100 * line + 1_000_000:
            cause = "is one of many rows with a quote that is never closed."
            raise self.stream.error(cause, "Export it again as CSV.", line)
        self.ahead.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def _rows(stream: Stream, dialect: _Dialect) -> Iterator[tuple[int, list[str], bool, int, bool]]:
    """Each row's line, its cells, whether it is sound, its size, and whether a line end follows."""
    lines, line, width = _Lines(stream, dialect.skip), dialect.skip + 1, len(dialect.names)
    places = {field: dialect.names.index(name) for field, name in dialect.header.matches}
    needed = max(places.get(field, 0) for field in columns.REQUIRED) + 1
    last, reader = max(places.values()), None
    while lines.ahead:
        lines.taken.clear()
        lines.size = 0
        reader = reader or csv.reader(
            lines, delimiter=dialect.separator, skipinitialspace=True, strict=True
        )
        try:
            cells = next(reader)
            is_sound = True
        except csv.Error:
            reader = None
            lines.take_back(line)
            cells, is_sound = _as_typed(lines.taken[0], dialect.separator, width)
        if is_sound and len(cells) != width:
            # Spreadsheets add and leave out empty cells at the end. A short last line was cut.
            is_whole = len(cells) >= (needed if lines.ahead else width)
            is_sound = is_whole and not "".join(cells[width:]).strip()
        if joined := "".join(cells).strip():
            if not joined.isascii() and UNDECODED.search(joined):
                if lines.ahead and not stream.is_utf8:
                    remedy = 'Save it as CSV UTF-8, or set `read.encoding`, such as to "cp1252".'
                    raise stream.error(f"is not {stream.encoding.upper()} text.", remedy, line)
                is_sound = False
            if cells != dialect.names:  # files joined end to end repeat their header
                cells += [""] * (last + 1 - len(cells))
                yield line, cells, is_sound, lines.size, bool(lines.ahead)
        line += len(lines.taken)


def _as_typed(line: str, separator: str, width: int) -> tuple[list[str], bool]:
    """A row whose writer did not escape its quotes. One that is left open was cut."""
    cells = [cell.strip() for cell in line.split(separator)]
    is_sound = len(cells) == width and not any(cell.count('"') % 2 for cell in cells)
    return [cell[1:-1] if cell[:1] == cell[-1:] == '"' else cell for cell in cells], is_sound


def _raw_posts(stream: Stream, dialect: _Dialect) -> Iterator[pl.DataFrame]:
    fields = dialect.header.fields
    # One position more, so that even a single field is picked as a tuple.
    pick = itemgetter(*map(dialect.names.index, fields.values()), 0)
    rows, above = _rows(stream, dialect), None
    is_id_last = dialect.names[-1] == fields.get("id", fields.get("url"))
    while True:
        lines, picked, reasons = [], [], []
        size = cut_line = 0
        for line, cells, is_sound, length, is_ended in islice(rows, BATCH_ROWS):
            if is_id_last and not is_ended and _looks_short(cells[-1], above):
                cut_line = line
            above = cells[-1]
            lines.append(line)
            picked.append(pick(cells))
            reasons.append(None if is_sound else Reason.MALFORMED.value)
            if (size := size + length) > BATCH_CHARACTERS:
                break
        if not lines:
            return
        texts = dict(zip(fields, map(text_column, zip(*picked, strict=True)), strict=False))
        frame = pl.DataFrame({**texts, "line": lines, "dropped": text_column(reasons)})
        optional = {MAY_BE_CUT: pl.col("line") == cut_line} if cut_line else {}
        yield columns.from_table(frame, dialect.header).with_columns(**optional)


def _looks_short(post_id: str, above: str | None) -> bool:
    """Beside the id `above` it. Many a whole file has no last line end, so the row is kept."""
    if above is None:
        return len(post_id) >= TELLING_START
    following = str(int(above) + 1) if re.fullmatch("[0-9]{1,18}", above) else ""
    starts_the_next = following.startswith(post_id) and following != post_id
    return len(post_id) < len(above) or "/" in post_id or starts_the_next
