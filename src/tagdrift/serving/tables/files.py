"""Which format a file of texts has, and writing a tagged one whole or not at all."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import TextIO

import polars as pl

from tagdrift.errors import UsageError
from tagdrift.serving.tables import delimited, json_lines, parquet
from tagdrift.serving.tables.table import InputTable, Rows, Write, check_room, in_batches
from tagdrift.sources.columns import match_header
from tagdrift.sources.formats import json_text
from tagdrift.sources.formats.dialects import SEPARATORS, split_row
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import UNDECODED, Stream, streams_of
from tagdrift.storage.atomic import draft, put_in_place

WRITERS = {
    ".parquet": parquet.writing,
    ".csv": delimited.writing,
    ".tsv": delimited.writing,
    ".jsonl": json_lines.writing,
    ".ndjson": json_lines.writing,
}
_NOT_UTF8 = "The file of texts is not UTF-8.", "Save it again as UTF-8."
_PARQUET = b"PAR1"
_JSON = re.compile(r'\{\s*"[^"\n]*"\s*:')
_START = 4_096  # characters in which a row of names is looked for


def open_table(file: TextIO, options: ReadOptions) -> InputTable:
    """A file's broken row is found now, before any work is done. A pipe holds a text a line."""
    if not (path := Path(getattr(file, "name", "<stdin>"))).is_file():
        return _lines(file, options)
    stream, *others = streams_of(path, options.encoding)
    if others:
        raise UsageError(f"{path} holds several files or sheets.", "Save one by itself.")
    if stream.start.startswith(_PARQUET):
        return parquet.read(stream, options)
    if json_text.recognizes(stream) and _JSON.search(stream.head):
        return json_lines.read(stream, options)
    # A post may hold any separator, so lines of text are no table until something says so.
    is_named_so = WRITERS.keys() & {suffix.lower() for suffix in Path(stream.name).suffixes}
    is_table = is_named_so or stream.is_sheet or _starts_with_names(stream.head, options)
    if is_table and stream.head.strip():
        return delimited.read(stream, options)
    return replace(_lines(_texts(stream), options), length=sum(1 for _ in _texts(stream)))


def _texts(stream: Stream) -> Iterator[str]:
    for line, following in pairwise(chain(stream.lines(), [None])):
        if line and UNDECODED.search(line):
            raise UsageError(*_NOT_UTF8)
        if line or following is not None:  # nothing after the last line end is no line
            yield line or ""


def _lines(file: Iterable[str], options: ReadOptions) -> InputTable:
    """A text on each line, as a table that can be read once."""
    schema = pl.Schema({"text": pl.String})

    def batches() -> Iterator[Rows]:
        try:
            for number, batch in enumerate(in_batches(file, len)):
                if not number and _starts_a_table(batch[0], options):
                    raise UsageError("A table cannot be piped in.", "Give its path to --file.")
                yield Rows(pl.DataFrame({"text": [line.removesuffix("\n") for line in batch]}))
        except UnicodeDecodeError:
            raise UsageError(*_NOT_UTF8) from None

    return InputTable("The file of texts", schema, None, batches)


def _starts_a_table(line: str, options: ReadOptions) -> bool:
    return bool(_JSON.match(line)) or _starts_with_names(line, options)


def _starts_with_names(text: str, options: ReadOptions) -> bool:
    line = text[:_START].lstrip().partition("\n")[0]
    rows = (split_row(line, separator) for separator in SEPARATORS)
    headers = (match_header(names, options.columns).fields for names in rows)
    return any("text" in fields and len(fields) > 1 for fields in headers)


@contextmanager
def writing(path: Path, table: InputTable) -> Iterator[Write]:
    """In the format that the name ends in."""
    if (suffix := path.suffix.lower()) not in WRITERS:
        remedy = f"End its name in one of {', '.join(WRITERS)}."
        raise UsageError(f"{path} is not named for a format that can be written.", remedy)
    check_room(table)
    with draft(path.parent) as written:
        if path.exists():  # it may have been made private
            written.touch(mode=path.stat().st_mode & 0o777 | 0o200)
        with WRITERS[suffix](written, table, suffix) as write:
            yield write
        put_in_place(written, path)
