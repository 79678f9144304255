"""CSV and its relatives, with each row's true line and a broken row costing only itself."""

import csv
import json
import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice, zip_longest
from operator import itemgetter

import polars as pl

from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import MAY_BE_CUT, TELLING_START
from tagdrift.sources.cells import LINE_BREAK
from tagdrift.sources.columns import MAX_COLUMNS, Header, match_header
from tagdrift.sources.contents import RawTable
from tagdrift.sources.formats import json_text
from tagdrift.sources.formats.dialects import (
    MAX_TITLE_LINES,
    SEPARATORS,
    Dialect,
    dialect_of,
    has_inner_returns,
    split_row,
)
from tagdrift.sources.guessing.sample import SAMPLE_ROWS, TableSample
from tagdrift.sources.normalize import BATCH_CHARACTERS, BATCH_ROWS, RawPost, text_column
from tagdrift.sources.objects import Numbered
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import MAX_RECORD, UNDECODED, Stream
from tagdrift.sources.tables import from_table

__all__ = ["MAX_TITLE_LINES", "SEPARATORS", "recognizes", "records", "split_row", "table_in"]

_STRAY_BYTES = 5
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")


def recognizes(stream: Stream) -> bool:
    """Any text may be a table, so this format comes last."""
    return True


def table_in(stream: Stream, options: ReadOptions) -> RawTable:
    if not (stream.head.strip() or any(block.strip() for block in stream.blocks())):
        return RawTable(lambda _: iter(()))
    dialect = dialect_of(stream, options)
    header = match_header(dialect.names, options.columns)
    if header.missing and json_text.has_json_lines(stream):
        return json_text.table_in(stream, options)  # a piece of a dump may start in mid-line
    if "id" in header.missing and len(_BINARY.findall(stream.head[:1000])) > _STRAY_BYTES:
        remedy = "Give CSV, JSON, Parquet or .xlsx: plain, or as gzip, zstd, bzip2, xz, zip or tar."
        raise stream.error("is a binary file of no known format.", remedy)
    rows, size = [], 0
    found = _rows(stream, dialect, 1) if dialect.names else iter(())
    for _, cells, is_sound, length, _ in islice(found, SAMPLE_ROWS):
        rows += [cells] if is_sound else []
        if (size := size + length) > BATCH_CHARACTERS:
            break

    if not size and len(dialect.names) > 1 and not dialect.id_column:
        return RawTable(lambda _: iter(()))  # its rows may be yet to come

    def cells_of(name: str) -> list[str]:
        place = dialect.names.index(name)
        return [row[place].replace(LINE_BREAK, "\n") if place < len(row) else "" for row in rows]

    sample = TableSample(dialect.names[:MAX_COLUMNS], len(rows), cells_of)
    return RawTable(partial(_raw_posts, stream, dialect), sample, dialect.id_column)


def records(stream: Stream, options: ReadOptions) -> Iterator[Numbered]:
    """Its rows one by one, for a table that is too small to be a batch."""
    dialect = dialect_of(stream, options)
    listing = _places_of_list(dialect.names, match_header(dialect.names, options.columns))
    for line, cells, is_sound, size, _ in _rows(stream, dialect, 1):
        texts = (cell.replace(LINE_BREAK, "\n") for cell in cells)
        row = dict(zip_longest(dialect.names, islice(texts, len(dialect.names))))
        if listing:
            row[dialect.names[listing[0]]] = _joined(cells, listing)
        yield line, row if is_sound else RawPost(dropped=Reason.MALFORMED), size


class _Lines:
    """Feeds the CSV parser, and takes lines back when an open quote has swallowed them."""

    def __init__(self, stream: Stream, skip: int) -> None:
        self.stream = stream
        lines = stream.lines()
        if has_inner_returns(stream):
            written = stream.lines(as_written=True)
            lines = (line.rstrip("\r").replace("\r", LINE_BREAK) for line in written)
        self.source = islice(lines, skip, None)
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


def _rows(
    stream: Stream, dialect: Dialect, needed: int
) -> Iterator[tuple[int, list[str], bool, int, bool]]:
    """Each row's line, its cells, whether it is sound, its size, and whether a line end follows.

    A row may stop short of the last column, if it has the cells that are `needed`.
    """
    lines, line, width = _Lines(stream, dialect.skip), dialect.skip + 1, len(dialect.names)
    reader = None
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
                yield line, cells, is_sound, lines.size, bool(lines.ahead)
        line += len(lines.taken)


def _as_typed(line: str, separator: str, width: int) -> tuple[list[str], bool]:
    """A row whose writer did not escape its quotes. One that is left open was cut."""
    cells = [cell.strip() for cell in line.split(separator)]
    is_sound = len(cells) == width and not any(cell.count('"') % 2 for cell in cells)
    return [cell[1:-1] if cell[:1] == cell[-1:] == '"' else cell for cell in cells], is_sound


def _raw_posts(stream: Stream, dialect: Dialect, header: Header) -> Iterator[pl.DataFrame]:
    fields = header.fields
    places = {field: dialect.names.index(name) for field, name in fields.items()}
    needed = max(places.get(field, 0) for field in ("id", "time", "text")) + 1
    listing = _places_of_list(dialect.names, header)
    last = max(*places.values(), *listing, 0)
    # One position more, so that even a single field is picked as a tuple.
    pick = itemgetter(*places.values(), 0)
    rows, above = _rows(stream, dialect, needed), None
    is_id_last = dialect.names[-1] == fields.get("id", fields.get("url"))
    derives_ids = header.guess.derives_ids
    while True:
        lines, picked, reasons = [], [], []
        size = cut_line = 0
        for line, cells, is_sound, length, is_ended in islice(rows, BATCH_ROWS):
            cells += [""] * (last + 1 - len(cells))
            if not is_ended and (derives_ids or (is_id_last and _looks_short(cells[-1], above))):
                cut_line = line
            above = cells[-1]
            if listing:
                cells[listing[0]] = _joined(cells, listing)
            lines.append(line)
            picked.append(pick(cells))
            reasons.append(None if is_sound else Reason.MALFORMED.value)
            if (size := size + length) > BATCH_CHARACTERS:
                break
        if not lines:
            return
        texts = dict(zip(fields, map(text_column, zip(*picked, strict=True)), strict=False))
        texts = {name: cells.str.replace_all(LINE_BREAK, "\n") for name, cells in texts.items()}
        frame = pl.DataFrame({**texts, "line": lines, "dropped": text_column(reasons)})
        optional = {MAY_BE_CUT: pl.col("line") == cut_line} if cut_line else {}
        yield from_table(frame, header).with_columns(**optional)


def _places_of_list(names: list[str], header: Header) -> list[int]:
    """Of the hashtags' column if its name is repeated, as Jira has one column for each label."""
    listed = header.fields.get("hashtags")
    places = [place for place, name in enumerate(names) if name == listed]
    return places if len(places) > 1 else []


def _joined(cells: list[str], places: list[int]) -> str:
    distinct = dict.fromkeys(cells[place].strip() for place in places if place < len(cells))
    if len(distinct) == 1:  # a copy of a column, which may hold a list
        return next(iter(distinct))
    return json.dumps(list(filter(None, distinct)), ensure_ascii=False)


def _looks_short(post_id: str, above: str | None) -> bool:
    """Beside the id `above` it. Many a whole file has no last line end, so the row is kept."""
    if above is None:
        return len(post_id) >= TELLING_START
    following = str(int(above) + 1) if re.fullmatch("[0-9]{1,18}", above) else ""
    starts_the_next = following.startswith(post_id) and following != post_id
    return len(post_id) < len(above) or "/" in post_id or starts_the_next
