"""Tables and arrays in an artifact store."""

from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.digests import digest
from tagdrift.storage.manifest import Manifest, Parts
from tagdrift.storage.store import ArtifactStore, Writer
from tagdrift.weeks import Week

Table = TypeVar("Table", bound=Parts)

_ROW_GROUP = 32_768


def scan_files(*paths: Path) -> pl.LazyFrame:
    # Polars would take brackets in the workspace's path for a pattern, and `=` for a partition.
    return pl.scan_parquet(list(paths), glob=False, hive_partitioning=False)


def scan_parts(store: ArtifactStore, table: Parts, schema: pl.Schema) -> pl.LazyFrame:
    """Every row, in the order of arrival. A part that lacks a column of `schema` has nulls."""
    parts = (scan_files(store.path(table, str(place))) for place in range(len(table.rows)))
    return pl.concat([pl.LazyFrame(schema=schema), *parts], how="diagonal")


def newer_parts(table: Table, earlier: Table) -> Table:
    """The parts that `earlier` did not have. They hold all later rows, and may hold some of its."""
    same = takewhile(lambda role: table.files[role] == earlier.files.get(role), table.files)
    return _of(table, slice(len(list(same)), None))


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
    absorbed = scan_parts(writer.store, _of(table, slice(keep, None)), batch.schema)
    return _with_part(writer, _of(table, slice(keep)), pl.concat([absorbed, batch.lazy()]), height)


def rewritten(writer: Writer, table: Table, rows: pl.LazyFrame) -> Table:
    """`table` holding only `rows`, for the caller to publish."""
    height = rows.select(pl.len()).collect().item()
    return _with_part(writer, emptied(table), rows, height) if height else emptied(table)


def emptied(table: Table) -> Table:
    return _of(table, slice(0))


def write_rows(writer: Writer, stem: str, rows: pl.LazyFrame) -> str:
    return writer.add(f"{stem}.parquet", partial(rows.sink_parquet, row_group_size=_ROW_GROUP))


def _with_part(writer: Writer, table: Table, rows: pl.LazyFrame, height: int) -> Table:
    files = table.files | {str(len(table.rows)): write_rows(writer, "part", rows)}
    changes = {"files": files, "rows": [*table.rows, height], "fingerprint": digest(files)}
    return table.model_copy(update=changes)


def _of(table: Table, parts: slice) -> Table:
    names = [table.files[str(place)] for place in range(len(table.rows))][parts]
    files = {str(place): name for place, name in enumerate(names)}
    changes = {"files": files, "rows": table.rows[parts], "fingerprint": digest(files)}
    return table.model_copy(update=changes)


def stored_array(
    store: ArtifactStore,
    name: str,
    fingerprint: str,
    weeks: list[Week],
    make: Callable[[], NDArray[Any]],
    is_current: Callable[[], bool],
) -> NDArray[Any]:
    """An erasure in any of its `weeks` drops it."""
    stored = store.read(name, Manifest)
    if stored and stored.fingerprint == fingerprint and store.holds(stored):
        return load_vectors(store, stored, "array")
    array = make()
    with store.writing() as writer:
        files = {"array": writer.add(f"{name}.npy", partial(write_array, array))}
        manifest = Manifest(fingerprint=fingerprint, weeks=weeks, files=files, on_erase="drop")
        writer.publish(name, manifest, lambda: fingerprint if is_current() else None)
    return array


def load_posts(
    store: ArtifactStore, manifest: Manifest, role: str = "posts", columns: list[str] | None = None
) -> pl.DataFrame:
    # Opened here, since Polars would take brackets in the workspace's path for a pattern.
    with store.path(manifest, role).open("rb") as file:
        return pl.read_parquet(file, columns=columns)


def load_vectors(
    store: ArtifactStore, manifest: Manifest, role: str = "vectors"
) -> NDArray[np.float16]:
    vectors: NDArray[np.float16] = np.load(store.path(manifest, role), mmap_mode="r")
    return vectors


def write_array(array: NDArray[Any], file: BinaryIO) -> None:
    # Given a real file, NumPy writes in C, and reports a full disk without saying so.
    np.save(SimpleNamespace(write=file.write), array)
