"""Parquet, which keeps every type and pandas' notes on them.

pyarrow is imported late, since an install that only serves lacks it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from tagdrift.serving.tables.table import (
    ADDED,
    BATCH_ROWS,
    InputTable,
    Rows,
    Write,
    distinct,
    in_batches,
)
from tagdrift.sources.formats.parquet import PIECE_ROWS, check_expansion, opened
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import Stream


def read(stream: Stream, options: ReadOptions) -> InputTable:
    import pyarrow as pa

    def batches() -> Iterator[Rows]:
        with opened(stream) as file:
            pieces = file.iter_batches(PIECE_ROWS, use_threads=False)
            for batch in in_batches(pieces, lambda piece: piece.nbytes, BATCH_ROWS // PIECE_ROWS):
                arrow = pa.Table.from_batches(batch).combine_chunks()
                arrow.validate(full=True)
                yield Rows(_as_frame(arrow), arrow=arrow)

    with opened(stream) as file:
        check_expansion(stream, file.metadata)
        schema, length = _as_frame(file.schema_arrow.empty_table()).schema, file.metadata.num_rows
        return InputTable(stream.name, schema, length, batches, arrow_schema=file.schema_arrow)


def _as_frame(arrow: Any) -> pl.DataFrame:
    """A column of a type that Polars lacks passes for one of bytes."""
    columns = {}
    for name, cells in zip(distinct(arrow.column_names), arrow.columns, strict=True):
        try:
            columns[name] = pl.Series(cells)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, TypeError, ValueError):
            columns[name] = pl.repeat(None, len(cells), dtype=pl.Binary, eager=True)
    return pl.DataFrame(columns)


@contextmanager
def writing(path: Path, table: InputTable, suffix: str) -> Iterator[Write]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    given = table.arrow_schema or table.schema.to_frame().to_arrow().schema
    schema = pa.schema([*given, *ADDED.to_frame().to_arrow().schema], given.metadata)

    def write(rows: Rows, added: pl.DataFrame) -> None:
        arrow = rows.frame.to_arrow() if rows.arrow is None else rows.arrow
        writer.write_table(pa.table([*arrow.columns, *added.to_arrow().columns], schema=schema))

    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        yield write
