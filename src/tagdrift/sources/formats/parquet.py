"""Parquet files, read a batch at a time and only in the columns that are used."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import polars as pl

from tagdrift.sources.columns import MAX_COLUMNS, Header
from tagdrift.sources.contents import RawTable
from tagdrift.sources.guessing.sample import SAMPLE_ROWS, TableSample
from tagdrift.sources.normalize import BATCH_CHARACTERS, BATCH_ROWS
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import MAX_EXPANSION, MAX_RECORD, SMALL, Stream
from tagdrift.sources.tables import as_text, raw_posts_of

if TYPE_CHECKING:  # a server's install has no pyarrow, and other formats need none
    import pyarrow as pa
    import pyarrow.parquet as pq

PIECE_ROWS = 200


def recognizes(stream: Stream) -> bool:
    return stream.start.startswith(b"PAR1")


def table_in(stream: Stream, options: ReadOptions) -> RawTable:
    import pyarrow as pa

    with opened(stream) as file:
        check_expansion(stream, file.metadata)
        names = flattened(file.schema_arrow.empty_table()).column_names[:MAX_COLUMNS]
        names = list(dict.fromkeys(names))
        pieces, size = [], 0
        for piece in islice(file.iter_batches(PIECE_ROWS), SAMPLE_ROWS // PIECE_ROWS):
            pieces.append(piece)
            if (size := size + piece.get_total_buffer_size()) > MAX_RECORD:
                break
        first = flattened(pa.Table.from_batches(pieces, file.schema_arrow))
        first.validate(full=True)
    sample = TableSample(names, len(first), partial(sampled, first))
    return RawTable(partial(_raw_posts, stream), sample)


def sampled(first: pa.Table, name: str) -> list[str | None]:
    """A column of a type that cannot be read, such as images, is no candidate for anything."""
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, TypeError, ValueError):
        return as_text(pl.Series(first.column(first.column_names.index(name)))).to_list()
    return [None] * len(first)


@contextmanager
def opened(stream: Stream) -> Iterator[pq.ParquetFile]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with stream.open() as (data, _):
        try:
            yield pq.ParquetFile(data, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, pl.exceptions.PolarsError, OSError, ValueError, OverflowError):
            cause = "is damaged Parquet, or has a column of a type that cannot be read."
            raise stream.error(cause, "Copy or export it again.") from None


def check_expansion(stream: Stream, metadata: pq.FileMetaData) -> None:
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            most = max(SMALL, MAX_EXPANSION * chunk.total_compressed_size)
            if not chunk.has_dictionary_page:  # one short value in every row packs that well too
                most = max(most, chunk.num_values * MAX_RECORD // PIECE_ROWS)
            if chunk.total_uncompressed_size > most:
                cause = f"has a column that unpacks to over {MAX_EXPANSION} times its size."
                raise stream.error(cause, f"Posts never do. Leave out {chunk.path_in_schema!r}.")


def flattened(table: pa.Table) -> pa.Table:
    import pyarrow as pa

    while any(pa.types.is_struct(type_) for type_ in table.schema.types):
        table = table.flatten()
    return table


def _batches(stream: Stream, file: pq.ParquetFile, names: list[str]) -> Iterator[pa.Table]:
    """Gathered from small pieces, since a file does not say how large its rows are unpacked."""
    import pyarrow as pa

    pieces, rows, size = [], 0, 0
    for piece in file.iter_batches(PIECE_ROWS, columns=names, use_threads=False):
        for index, (name, column) in enumerate(zip(piece.schema.names, piece.columns, strict=True)):
            if pa.types.is_dictionary(column.type):
                piece = piece.set_column(index, name, column.dictionary_decode())
        if (piece_size := piece.get_total_buffer_size()) > MAX_RECORD:
            cause = f"holds over {MAX_RECORD >> 20} MB in {PIECE_ROWS} rows."
            raise stream.error(cause, "Posts are never that long. Leave those rows out.")
        pieces.append(piece)
        rows, size = rows + len(piece), size + piece_size
        if rows + PIECE_ROWS > BATCH_ROWS or size > BATCH_CHARACTERS:
            yield pa.Table.from_batches(pieces).combine_chunks()
            pieces, rows, size = [], 0, 0
    if pieces:
        yield pa.Table.from_batches(pieces).combine_chunks()


def _raw_posts(stream: Stream, header: Header) -> Iterator[pl.DataFrame]:
    with opened(stream) as file:
        line, names = 1, sorted(set(header.fields.values()))
        for batch in _batches(stream, file, names):
            yield raw_posts_of(_frame(batch, names), header, line)
            line += len(batch)


def _frame(batch: pa.Table, names: list[str]) -> pl.DataFrame:
    batch.validate(full=True)
    flat = flattened(batch)
    return pl.DataFrame({name: flat.column(flat.column_names.index(name)) for name in names})
