"""Parquet files, read a batch at a time and only in the columns that are used."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from tagdrift.sources.columns import Header, from_table, match_header
from tagdrift.sources.contents import SAMPLE_ROWS, Contents
from tagdrift.sources.normalize import BATCH_CHARACTERS, BATCH_ROWS
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import MAX_EXPANSION, MAX_RECORD, SMALL, Stream

PIECE_ROWS = 200


def recognizes(stream: Stream) -> bool:
    return stream.start.startswith(b"PAR1")


def contents(stream: Stream, options: ReadOptions) -> Contents:
    with _opened(stream) as file:
        _check_expansion(stream, file.metadata)
        names = _flat(file.schema_arrow.empty_table()).column_names
        header = match_header(names, options.columns)
        first = next(file.iter_batches(SAMPLE_ROWS), None) if header.missing else None
        sample = [cell for row in first.to_pylist() for cell in row.values()] if first else []
    return Contents(stream, lambda: _raw_posts(stream, header), header, names, sample)


@contextmanager
def _opened(stream: Stream) -> Iterator[pq.ParquetFile]:
    with stream.open() as (data, _):
        try:
            yield pq.ParquetFile(data, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, pl.exceptions.PolarsError, OSError, ValueError, OverflowError):
            cause = "is damaged Parquet, or has a column of a type that cannot be read."
            raise stream.error(cause, "Copy or export it again.") from None


def _check_expansion(stream: Stream, metadata: pq.FileMetaData) -> None:
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            most = max(SMALL, MAX_EXPANSION * chunk.total_compressed_size)
            if not chunk.has_dictionary_page:  # one short value in every row packs that well too
                most = max(most, chunk.num_values * MAX_RECORD // PIECE_ROWS)
            if chunk.total_uncompressed_size > most:
                cause = f"has a column that unpacks to over {MAX_EXPANSION} times its size."
                raise stream.error(cause, "Posts never do. Leave that column out.")


def _flat(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(type_) for type_ in table.schema.types):
        table = table.flatten()
    return table


def _batches(stream: Stream, file: pq.ParquetFile, names: list[str]) -> Iterator[pa.Table]:
    """Gathered from small pieces, since a file does not say how large its rows are unpacked."""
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
    with _opened(stream) as file:
        line, names = 1, sorted(set(header.fields.values()))
        for batch in _batches(stream, file, names):
            batch.validate(full=True)
            flat = _flat(batch)
            columns = {name: flat.column(flat.column_names.index(name)) for name in names}
            table = pl.DataFrame([_cells(columns[name], field) for field, name in header.matches])
            lines = pl.int_range(line, line := line + len(table))
            yield from_table(table.with_columns(line=lines, dropped=None), header)


def _cells(stored: pa.ChunkedArray, field: str) -> pl.Series:
    """As text, which is what every other table holds, except for real timestamps."""
    column = pl.Series(stored).alias(field)
    if field == "time" and isinstance(column.dtype, pl.Datetime):
        return column
    if isinstance(column.dtype, pl.List | pl.Array):
        lists = column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
        is_nested = isinstance(column.dtype.inner, pl.Struct)
        item = pl.element().struct.json_encode() if is_nested else pl.element().cast(pl.String)
        return lists.list.eval(item).list.join(" ")
    return column.cast(pl.String)
