"""Objects to raw posts: a platform's own by its layout, and any other as a table's row."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec
import polars as pl

from tagdrift.posts.reasons import Reason
from tagdrift.sources.columns import MAX_COLUMNS, Header, match_header
from tagdrift.sources.contents import RawTable
from tagdrift.sources.documents import BROKEN
from tagdrift.sources.guess import NO_GUESS, Guess
from tagdrift.sources.guessing.sample import SAMPLE_ROWS, TableSample
from tagdrift.sources.layouts import x
from tagdrift.sources.layouts.registry import layout_of
from tagdrift.sources.normalize import BATCH_CHARACTERS, BATCH_ROWS, RawPost, raw_frame, text_column
from tagdrift.sources.options import Columns, ReadOptions
from tagdrift.sources.streams import Stream
from tagdrift.sources.tables import from_table
from tagdrift.sources.wrappers import Skipped, flat, in_page, is_named, posts_in

# What streams and APIs send between posts.
NOTICES = {*x.STATUS_OF, "limit", "scrub_geo", "disconnect", "warning", "errors", "meta"}
NOTICES |= {"$type", "__twarc"}

_SKIPPED = '%s: skipped the list under a key with "%s". Rename the key if those are posts.'

log = logging.getLogger(__name__)

Record = RawPost | dict[str, Any]  # a dict is a table's row, with nested keys joined by dots
Numbered = tuple[int, Record, int]  # with its line before it and its size after


def records_of(value: Any, columns: Columns) -> Iterator[Record]:
    """The posts in one JSON value, which may be a post, a wrapper or a list."""
    if isinstance(value, list):
        for item in value:
            yield from records_of(item, columns)
    elif not isinstance(value, dict):
        reason = Reason.MALFORMED if value is BROKEN else Reason.NOT_A_POST
        yield value if isinstance(value, Skipped) else RawPost(dropped=reason)
    elif layout := layout_of(value):
        try:
            yield msgspec.convert(value, layout.struct, strict=False).raw_post()
        except (ValueError, OverflowError):
            yield flat(value) if layout.may_be_a_row else RawPost(dropped=Reason.MALFORMED)
    elif (inside := in_page(value, columns)) is not None:
        yield from records_of(inside, columns)
    elif value.keys() <= NOTICES:
        yield RawPost(dropped=Reason.NOT_A_POST, notice=x.notice_in(value))
    elif inside := posts_in(value, row := flat(value), columns):
        yield from records_of(inside, columns)
    else:
        yield row


def by_position(values: Iterable[tuple[Any, int]], columns: Columns) -> Iterator[Numbered]:
    """For values, each with its size, in a file whose lines mean nothing."""
    number = 0
    for value, size in values:
        for index, record in enumerate(records_of(value, columns)):
            yield (number := number + 1), record, 0 if index else size


def record_table(
    stream: Stream, options: ReadOptions, read: Callable[[], Iterator[Numbered]]
) -> RawTable:
    """For a format whose records come one by one. Each call of `read` starts the stream again."""

    said: set[str] = set()

    def records() -> Iterator[Numbered]:
        try:
            for numbered in read():
                if type(record := numbered[1]) is Skipped and record.word not in said:
                    said.add(record.word)
                    log.warning(_SKIPPED, stream.path.name, record.word)
                yield numbered
        except RecursionError:
            cause = "holds JSON that is nested many hundreds of levels deep."
            raise stream.error(cause, "Posts never are. Leave this file out.") from None

    def raw_posts(header: Header) -> Iterator[pl.DataFrame]:
        return batches(records(), options.columns, header.guess)

    rows, size = [], 0
    for _, record, length in islice(records(), 10 * SAMPLE_ROWS):
        if isinstance(record, dict):
            rows.append(record)
        elif (record.id or record.time) and not any(is_named(row, options.columns) for row in rows):
            return RawTable(raw_posts)
        if len(rows) == SAMPLE_ROWS or (size := size + length) > BATCH_CHARACTERS:
            break
    names = list(dict.fromkeys(name for row in rows for name in row))[:MAX_COLUMNS]
    sample = TableSample(names, len(rows), lambda name: [cell_text(row.get(name)) for row in rows])
    return RawTable(raw_posts, sample if rows else None)


def batches(
    records: Iterator[Numbered], columns: Columns, guess: Guess = NO_GUESS
) -> Iterator[pl.DataFrame]:
    """Frames of raw posts, in the order of `records`."""
    while True:
        raw_posts: list[RawPost] = []
        lines: list[int] = []
        places: dict[Header | None, list[int]] = defaultdict(list)
        tables: dict[Header, list[list[str | None]]] = defaultdict(list)
        size = 0
        for line, record, length in islice(records, BATCH_ROWS):
            header = None
            if isinstance(record, RawPost):
                raw_posts.append(record)
            elif _is_no_post(header := match_header(record, columns, guess)):
                header = None
                raw_posts.append(RawPost(dropped=Reason.NOT_A_POST))
            else:
                tables[header].append([cell_text(record[name]) for _, name in header.matches])
            places[header].append(len(lines))
            lines.append(line)
            if (size := size + length) > BATCH_CHARACTERS:
                break
        if not lines:
            return
        # Until the parts are put back in order, `line` holds each row's place in the batch.
        parts = [_table(rows, header, places[header]) for header, rows in tables.items()]
        parts += [raw_frame(raw_posts, places[None])] if raw_posts else []
        frame = pl.concat(parts, how="diagonal_relaxed")
        yield frame.sort("line").with_columns(line=pl.Series(lines, dtype=pl.Int64))


def _is_no_post(header: Header) -> bool:
    return not any(field in ("id", "url", "time", "text") for field, _ in header.matches)


def cell_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str) if value != [] else None


def _table(rows: list[list[str | None]], header: Header, places: list[int]) -> pl.DataFrame:
    cells = dict(zip(header.fields, map(text_column, zip(*rows, strict=True)), strict=True))
    return from_table(pl.DataFrame({**cells, "line": places}).with_columns(dropped=None), header)
