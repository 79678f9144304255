"""Each row's text, author and time, found as they are in a source."""

import logging
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from typing import Any, cast

import polars as pl

from tagdrift.serving.arguments import MAX_CHARACTERS
from tagdrift.serving.moments import YEARS
from tagdrift.serving.tables.table import InputTable, Rows, is_text
from tagdrift.sources.columns import MAX_COLUMNS, Header, match_header
from tagdrift.sources.containers import Opener
from tagdrift.sources.dates import EARLIEST, settle_day_first, to_utc
from tagdrift.sources.guessing import find_columns
from tagdrift.sources.normalize import text_column, with_ids
from tagdrift.sources.objects import cell_text
from tagdrift.sources.options import Columns, ReadOptions
from tagdrift.sources.streams import Stream
from tagdrift.sources.tables import raw_posts_of
from tagdrift.sources.wrappers import flat

log = logging.getLogger(__name__)


def with_posts(table: InputTable, options: ReadOptions) -> Iterator[tuple[Rows, pl.DataFrame]]:
    """Each batch, and the `texts`, `authors` and `at` of its rows, any of which may be null."""
    batches = table.batches()
    if (first := next(batches, None)) is None:
        return iter(())
    header = find_columns(_flattened(first), table.name, options)
    return _with_posts(table, chain([first], batches), header, options)


def _with_posts(
    table: InputTable, batches: Iterator[Rows], header: Header, options: ReadOptions
) -> Iterator[tuple[Rows, pl.DataFrame]]:
    first_line = 2 if table.csv else 1

    @cache
    def is_day_first() -> bool:
        raw_posts = (
            raw for _, raw in _raw_posts(table.batches(), header, first_line, options.columns)
        )
        stream = Stream(table.name, cast(Opener, None), options.encoding)  # only names the table
        return settle_day_first(raw_posts, stream, options.date_order)

    undated = 0
    for rows, raw in _raw_posts(batches, header, first_line, options.columns):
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


def _raw_posts(
    batches: Iterator[Rows], header: Header, line: int, named: Columns
) -> Iterator[tuple[Rows, pl.DataFrame]]:
    names = list(dict.fromkeys(header.fields.values()))
    for rows in batches:
        frame = _flattened(rows, names)
        if rows.objects and (texts := frame[header.fields["text"]]).has_nulls() and not named.text:
            blank = texts.is_null().arg_true()
            own = text_column([_own_text(rows.objects[row], named) for row in blank])
            frame = frame.with_columns(texts.clone().scatter(blank, own))
        yield rows, with_ids(raw_posts_of(frame, header, line))
        line += len(frame)


def _own_text(row: dict[str, Any], named: Columns) -> str | None:
    """One object may have `text` where the others have `full_text`."""
    cells = {name: cell for name, cell in flat(row).items() if isinstance(cell, str)}
    name = match_header(cells, named).fields.get("text")
    return cells[name] if name else None


def _flattened(rows: Rows, names: list[str] | None = None) -> pl.DataFrame:
    """With a column for each nested key, such as `user.screen_name`; at least for `names`."""
    if rows.objects is not None:
        objects = [flat(row) for row in rows.objects]
        names = names or list(dict.fromkeys(chain.from_iterable(objects)))[:MAX_COLUMNS]
        cells = ([cell_text(row.get(name)) for row in objects] for name in names)
        return pl.DataFrame(dict(zip(names, map(text_column, cells), strict=True)))
    return pl.DataFrame(dict(islice(_leaves(rows.frame), MAX_COLUMNS)))


def _leaves(frame: pl.DataFrame, above: str = "") -> Iterator[tuple[str, pl.Series]]:
    for cells in frame:
        if cells.dtype == pl.Struct:
            yield from _leaves(cells.struct.unnest(), f"{above}{cells.name}.")
        elif is_text(cells.dtype) and cells.dtype != pl.Duration:
            yield above + cells.name, cells
