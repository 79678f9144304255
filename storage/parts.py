"""Tables that grow a batch at a time, in few files and with little rewriting."""

from typing import TypeVar

import polars as pl

from tagdrift.digests import digest
from tagdrift.storage.manifests import Parts
from tagdrift.storage.shelf import Shelf, Writer

Table = TypeVar("Table", bound=Parts)

_ROW_GROUP = 32_768


def scan_parts(shelf: Shelf, table: Parts, schema: pl.Schema) -> pl.LazyFrame:
    """Every row, in the order of arrival."""
    paths = [shelf.path(table, str(place)) for place in range(len(table.rows))]
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False) if paths else _empty(schema)


def appended(writer: Writer, table: Table, batch: pl.DataFrame) -> Table:
    """`table` with `batch` after it, for the caller to publish.

    The last parts are merged until each is at least twice the next. So n rows lie in at most
    log2(n) + 1 files, and each row is rewritten O(log n) times.
    """
    if batch.is_empty():
        return table
    keep, height = len(table.rows), batch.height
    while keep and table.rows[keep - 1] < 2 * height:
        keep -= 1
        height += table.rows[keep]
    absorbed = scan_parts(writer.shelf, _of(table, slice(keep, None)), batch.schema)
    return _with_part(writer, _of(table, slice(keep)), pl.concat([absorbed, batch.lazy()]), height)


def rewritten(writer: Writer, table: Table, rows: pl.LazyFrame) -> Table:
    """`table` holding only `rows`, for the caller to publish."""
    height = rows.select(pl.len()).collect().item()
    return _with_part(writer, emptied(table), rows, height) if height else emptied(table)


def emptied(table: Table) -> Table:
    return _of(table, slice(0))


def write_rows(writer: Writer, stem: str, rows: pl.LazyFrame) -> str:
    return writer.add(
        f"{stem}.parquet", lambda file: rows.sink_parquet(file, row_group_size=_ROW_GROUP)
    )


def _with_part(writer: Writer, table: Table, rows: pl.LazyFrame, height: int) -> Table:
    files = table.files | {str(len(table.rows)): write_rows(writer, "part", rows)}
    changes = {"files": files, "rows": [*table.rows, height], "fingerprint": digest(files)}
    return table.model_copy(update=changes)


def _of(table: Table, parts: slice) -> Table:
    names = [table.files[str(place)] for place in range(len(table.rows))][parts]
    files = {str(place): name for place, name in enumerate(names)}
    changes = {"files": files, "rows": table.rows[parts], "fingerprint": digest(files)}
    return table.model_copy(update=changes)


def _empty(schema: pl.Schema) -> pl.LazyFrame:
    return pl.LazyFrame(schema=schema)
