"""Each row's text, author and time, found as they are in a source."""

import logging
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path

import polars as pl

from tagdrift.serving.arguments import MAX_CHARACTERS
from tagdrift.serving.moments import YEARS
from tagdrift.serving.tables.table import Rows, Table
from tagdrift.sources.columns import Header, from_table, listed, match_header
from tagdrift.sources.dates import EARLIEST, settle_day_first, to_utc
from tagdrift.sources.formats import parquet
from tagdrift.sources.normalize import text_column, with_ids
from tagdrift.sources.objects import _cell, _flat
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import Stream

log = logging.getLogger(__name__)


def with_posts(table: Table, options: ReadOptions) -> Iterator[tuple[Rows, pl.DataFrame]]:
    """Each batch, and the `texts`, `authors` and `at` of its rows, any of which may be null."""
    batches = table.batches()
    if (first := next(batches, None)) is None:
        return
    stream = Stream(table.name, Path(), options.encoding)
    names = (
        list({key: 0 for row in first.objects for key in _flat(row)})
        if first.objects
        else parquet._flat(first.columns).column_names
    )
    header = match_header(names, options.columns)
    if "text" in header.missing:
        raise stream.error(
            f"has no text column. Its columns are: {listed(names)}.", "Set `read.columns.text`."
        )

    @cache
    def is_day_first() -> bool:
        raw_posts = (raw for _, raw in _raw_posts(table.batches(), header))
        return settle_day_first(raw_posts, stream, options.date_order)

    undated = 0
    for rows, raw in _raw_posts(chain([first], batches), header):
        at = pl.lit(to_utc(raw["time"], options.timezone, is_day_first))
        posts = raw.select(
            texts=pl.col("text").str.head(MAX_CHARACTERS),
            authors=pl.coalesce("author", "author_id"),
            at=pl.when(at >= EARLIEST, at.dt.year() < YEARS.stop).then(at),
        )
        undated += posts["at"].null_count() - raw["time"].null_count()
        yield rows, posts
    if undated:
        log.warning(
            "%s: the time of %s of its rows cannot be read, so they were tagged as new posts.",
            table.name,
            f"{undated:,}",
        )


def _raw_posts(batches: Iterator[Rows], header: Header) -> Iterator[tuple[Rows, pl.DataFrame]]:
    line = 1
    for rows in batches:
        if rows.objects:
            flat = [_flat(row) for row in rows.objects]
            cells = [
                text_column([_cell(row.get(name)) for row in flat]).alias(field)
                for field, name in header.matches
            ]
        else:
            columns = parquet._flat(rows.columns)
            cells = [parquet._cells(columns[name], field) for field, name in header.matches]
        lines = pl.int_range(line, line := line + len(rows.columns))
        yield (
            rows,
            with_ids(
                from_table(pl.DataFrame(cells).with_columns(line=lines, dropped=None), header)
            ),
        )
