"""Where a delimited table starts, what separates its cells, and what its columns are called."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from tagdrift.sources.columns import MAX_COLUMNS, is_a_name, match_header
from tagdrift.sources.guessing.sample import is_a_date
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import MAX_RECORD, Stream

SEPARATORS = ",\t;|"
MAX_TITLE_LINES = 50

_LINES_SEEN = 150
_ID_OR_URL = re.compile(r"""['=]?"?([0-9][0-9.,eE+]*|(at://|https?://|[\w.]+\.(com|app)/)\S+)"?""")
_NO_ROW_NUMBER = re.compile(r"[0-9]{11}|[eE]\+|/")
_NO_NAME = re.compile(r"#\w|//|^\d{5}")
_TIME_AS_NUMBER = re.compile(r"1[0-9]{9}([0-9]{3})?(\.[0-9]+)?|[34][0-9]{4}[.,][0-9]{3,}")

csv.field_size_limit(max(MAX_RECORD, csv.field_size_limit()))


@dataclass(frozen=True)
class Dialect:
    names: list[str]  # `column 1` and so on, where the table has no header
    separator: str = ","
    skip: int = 0  # the lines above the first row
    id_column: str | None = None  # of a table with no header, in case it is a list of ids


def dialect_of(
    stream: Stream, options: ReadOptions, required: Sequence[str] = ("time", "text")
) -> Dialect:
    lines = first_lines(stream)
    by_names = _by_names(lines[:MAX_TITLE_LINES], options, required)
    missing = match_header(by_names.names, options.columns).missing
    if not set(required) & set(missing):
        return by_names
    by_rows = _by_rows(lines)
    if by_rows and by_rows.names != _numbered(len(by_rows.names)):
        return by_rows
    ids = _bare_ids(stream, lines) if {"id", "time"} <= set(missing) else None
    if by_rows:
        is_alike = ids and ids.separator == by_rows.separator and ids.id_column in by_rows.names
        return replace(by_rows, id_column=ids.id_column) if ids and is_alike else by_rows
    return ids or by_names


def has_inner_returns(stream: Stream) -> bool:
    """Whether a lone carriage return is part of a cell, as pandas writes one without quotes."""
    start = next(stream.blocks(as_written=True), "") if b"\r" in stream.start else ""
    return bool(re.match(r"[^\r\n]*\r*\n", start))


def first_lines(stream: Stream) -> list[str]:
    if not has_inner_returns(stream):
        return stream.head.split("\n", _LINES_SEEN)[:_LINES_SEEN]
    lines = islice(stream.lines(as_written=True), _LINES_SEEN)
    return [line.rstrip("\r").replace("\r", " ") for line in lines]


def split_row(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _by_names(lines: list[str], options: ReadOptions, required: Sequence[str]) -> Dialect:
    """The line and separator that give the most known columns, or else the most names."""
    found = [((len(required) + 1, 0, 0), Dialect([]))]
    for number, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            names = split_row(line, separator)
            header = match_header(names, options.columns)
            if header.matches or (len(names) > 1 and all(map(is_a_name, names))):
                missing = sum(field in header.missing for field in ("id", *required))
                misfit = missing, -len(header.matches), -len(names)
                found.append((misfit, Dialect(names, separator, number)))
        if min(misfit for misfit, _ in found)[0] == 0:
            break
    return min(found, key=lambda pair: pair[0])[1]


def _by_rows(lines: list[str]) -> Dialect | None:
    """For names that say nothing: the rows have times, and the header is the line above them."""
    found = []
    for separator in SEPARATORS:
        records = list(_records(lines, separator))
        timed = [place for place, (_, _, cells) in enumerate(records) if _has_time(cells)]
        widths = Counter(_filled(records[place][2]) for place in timed)
        if not widths:
            continue
        # A title may have a date too, but fewer cells.
        usual = widths.most_common(1)[0][0]
        first = next(p for p in timed if _filled(records[p][2]) > max(usual / 2, min(usual - 1, 2)))
        width = len(records[first][2])
        headers = [(end, cells) for _, end, cells in records[:first] if _may_head(cells, usual)]
        if headers:
            dialect = Dialect(headers[-1][1], separator, headers[-1][0])
        else:
            start = next(at for at, _, row in records if len(row) == width and _filled(row) > 1)
            dialect = Dialect(_numbered(width), separator, start)
        found.append(((len(timed), usual), dialect))
    best = max(found, key=lambda pair: pair[0])[1] if found else None
    return best if best and best.skip <= MAX_TITLE_LINES else None


def _may_head(cells: list[str], usual: int) -> bool:
    has_data = _has_time(cells) or any(map(_NO_NAME.search, cells))
    return _filled(cells) >= max(2, usual * 0.6) and not has_data


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """Those that are not empty, each after the numbers of lines above it and up to its end."""
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    with suppress(csv.Error):
        for cells in reader:
            if _filled(cells):
                yield start, reader.line_num, cells[:MAX_COLUMNS]
            start = reader.line_num


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _has_time(cells: list[str]) -> bool:
    is_timed = any(
        is_a_date(cell) or _TIME_AS_NUMBER.fullmatch(cell) for cell in map(str.strip, cells)
    )
    return is_timed and _filled(cells) > 1


def _numbered(width: int) -> list[str]:
    return [f"column {number}" for number in range(1, width + 1)]


def _bare_ids(stream: Stream, lines: list[str]) -> Dialect | None:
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
        for place, cell in enumerate(rows[number][:MAX_COLUMNS])
        if _ID_OR_URL.fullmatch(cell.strip()) and _NO_ROW_NUMBER.search(cell)
    )
    if len(rows) == 1 and len(long) > 1:
        raise stream.error("has all its ids on one line.", "Put one on each line.")
    first = rows[with_ids[0]]
    if not long and len(first) > 1 and with_ids[0] > min(rows):  # a table of numbers
        return None
    column = min((place for place in long if long[place] * 2 > len(with_ids)), default=0)
    names = _numbered(max(len(first), column + 1))
    above = rows.get(with_ids[0] - 1, [])
    if len(set(above)) == len(names) > 1 and all(name and is_a_name(name) for name in above):
        names = above
    return Dialect(names, separator, with_ids[0], names[column])
