"""Parquet, which keeps every type and pandas' notes on them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tagdrift.serving.tables.table import ADDED, BATCH_ROWS, Rows, Table, Write, in_batches
from tagdrift.sources.formats.parquet import PIECE_ROWS, check_expansion, opened
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import Stream


def read(stream: Stream, options: ReadOptions) -> Table:
    def batches() -> Iterator[Rows]:
        with opened(stream) as file:
            pieces = file.iter_batches(PIECE_ROWS, use_threads=False)
            for batch in in_batches(pieces, lambda piece: piece.nbytes, BATCH_ROWS // PIECE_ROWS):
                columns = pa.Table.from_batches(batch).combine_chunks()
                columns.validate(full=True)
                yield Rows(columns)

    with opened(stream) as file:
        check_expansion(stream, file.metadata)
        return Table(stream.name, file.schema_arrow, file.metadata.num_rows, batches)


@contextmanager
def writing(path: Path, table: Table, suffix: str) -> Iterator[Write]:
    schema = pa.schema([*table.schema, *ADDED], table.schema.metadata)

    def write(rows: Rows, added: pa.Table) -> None:
        columns = [*rows.columns.columns, *added.columns]
        writer.write_table(pa.table(columns, schema=schema))

    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        yield write
