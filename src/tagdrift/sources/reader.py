"""Files to rows. A file's layout is told from its content, never from its name."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from tagdrift.sources import documents, objects, parquet
from tagdrift.sources.archive import is_archive
from tagdrift.sources.contents import Contents
from tagdrift.sources.dates import settle_day_first
from tagdrift.sources.delimited import delimited_contents
from tagdrift.sources.drafts import check_ids, to_rows, with_ids
from tagdrift.sources.notices import notices_in
from tagdrift.sources.options import Columns, ReadOptions
from tagdrift.sources.streams import Stream, streams_of

_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")


def read_rows(
    path: Path, options: ReadOptions, on_notices: Callable[[pl.DataFrame], object] | None = None
) -> Iterator[pl.DataFrame]:
    """One `ROW` for each record of the file, in order and in batches of bounded size.

    The deletions, account events and edits among them also go to `on_notices`, as `NOTICE`s.
    """
    for stream in streams_of(path, options.encoding):
        contents = contents_of(stream, options)
        if refusal := contents.refusal(options):
            raise refusal
        is_day_first = cache(partial(has_day_first, contents, options))
        for drafts in map(with_ids, contents.drafts()):
            check_ids(drafts, stream, options.round_ids)
            if on_notices and len(notices := notices_in(drafts)):
                on_notices(notices)
            yield to_rows(drafts, options.timezone, is_day_first)


def rows_from_objects(values: Iterable[Any]) -> Iterator[pl.DataFrame]:
    """`ROW`s of what a platform sent: posts, events, pages or lists, decoded or as JSON text.

    `line` is the 1-based place in `values` of the value that a row came from.
    """
    columns = Columns()
    decoded = (documents.decode(v) if isinstance(v, str | bytes) else v for v in values)
    records = (
        (number, record, 0)
        for number, value in enumerate(decoded, 1)
        for record in objects.records_of(value, columns)
    )
    for drafts in objects.batches(records, columns):
        yield to_rows(with_ids(drafts), "UTC", is_day_first=lambda: False)


def contents_of(stream: Stream, options: ReadOptions) -> Contents:
    if stream.start.startswith(parquet.MAGIC):
        return parquet.parquet_contents(stream, options)
    if stream.start[257:262] == b"ustar":  # read as text, its files would run into each other
        raise stream.error("is a tar archive.", "Unpack it, and name the folder.")
    if is_archive(stream) or documents.opening(stream.head) is not None:
        return objects.json_contents(stream, options)
    if not any(block.strip() for block in stream.blocks()):
        return Contents(stream, lambda: iter(()))
    table = delimited_contents(stream, options)
    if table.header and table.header.missing:
        if documents.has_json_lines(stream):  # a piece of a dump may start in mid-line
            return objects.json_contents(stream, options)
        if _BINARY.search(stream.head[:1000]) and "id" in table.header.missing:
            remedy = "Give Parquet, CSV or JSON: plain, or packed with gzip, zstd or zip."
            raise stream.error("is a binary file of no known format.", remedy)
    return table


def has_day_first(contents: Contents, options: ReadOptions) -> bool:
    """Takes a pass of its own over the file, whose last row may be the one that settles it."""
    return settle_day_first(map(with_ids, contents.drafts()), contents.stream, options.date_order)
