"""A query's rows as a frame, or as a file of any size."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from tagdrift.errors import UsageError
from tagdrift.pipeline.views import current_views
from tagdrift.reports.cells import write_csv
from tagdrift.reports.files import require_exportable_file
from tagdrift.storage import catalog
from tagdrift.storage.atomic import draft, put_in_place
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.workspace import Workspace

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_NESTED = {"list", "array", "struct", "map"}
_SUMS = {"hugeint": "{}::BIGINT"}  # which would be decimals in a frame, and floats in Parquet


@retry_on_swap
def query_frame(workspace: Workspace, sql: str) -> pl.DataFrame:
    with catalog.relation(current_views(workspace), sql) as rows:
        # Polars does not take Arrow's intervals.
        spans = [name for name, kind in _kinds(rows).items() if kind == "interval"]
        try:
            frame: pl.DataFrame = _converted(rows, _SUMS | {"interval": "epoch_us({})"}).pl()
        except pl.exceptions.ComputeError:
            cause = "A frame cannot hold a union, or intervals within a list or a struct."
            raise UsageError(cause, "Cast that column to TEXT.") from None
    return frame.cast(dict.fromkeys(spans, pl.Duration("us")))


@retry_on_swap
def save_query(workspace: Workspace, sql: str, out: Path) -> None:
    if not (write := _WRITERS.get(out.suffix.lower())):
        raise UsageError(f"{out.name} names no format.", "End it in .csv or .parquet.")
    require_exportable_file(workspace, out)
    with draft(out.parent) as path:
        with catalog.relation(current_views(workspace), sql) as rows:
            write(rows, path)
        put_in_place(path, out)


def _write_parquet(rows: "DuckDBPyRelation", path: Path) -> None:
    _converted(rows, _SUMS).write_parquet(str(path))


def _write_csv(rows: "DuckDBPyRelation", path: Path) -> None:
    texts = _converted(rows, dict.fromkeys(_NESTED, "to_json({})::TEXT"), otherwise="{}::TEXT")
    with path.open("wb") as file:
        write_csv(file, rows.columns, map(pl.DataFrame, catalog.batches(texts)))


def _kinds(rows: "DuckDBPyRelation") -> dict[str, str]:
    return {name: kind.id for name, kind in zip(rows.columns, rows.types, strict=True)}


def _converted(
    rows: "DuckDBPyRelation", by_kind: dict[str, str], otherwise: str = "{}"
) -> "DuckDBPyRelation":
    """Each column in the expression for its kind of type."""
    columns = (
        f"{by_kind.get(kind, otherwise).format(catalog.quoted(name))} AS {catalog.quoted(name)}"
        for name, kind in _kinds(rows).items()
    )
    return rows.project(", ".join(columns))


_WRITERS: dict[str, Callable[["DuckDBPyRelation", Path], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
}
