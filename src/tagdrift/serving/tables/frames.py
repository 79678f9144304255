"""Frames of pandas and of Polars. pandas need not be installed, so it is never imported."""

import sys
from typing import Any, Protocol, TypeVar

import polars as pl
import pyarrow as pa

from tagdrift.serving.arguments import is_missing
from tagdrift.serving.tables.posts import with_posts
from tagdrift.serving.tables.table import Rows, Table, check_room, distinct
from tagdrift.sources.normalize import BATCH_ROWS, text_column
from tagdrift.sources.options import ReadOptions


class HasColumns(Protocol):
    @property
    def columns(self) -> Any: ...


Frame = TypeVar("Frame", bound=HasColumns)


def is_frame(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(value, (pl.DataFrame, pandas.DataFrame) if pandas else pl.DataFrame)


def posts_of(frame: Any, options: ReadOptions) -> pl.DataFrame:
    check_room(table := _as_table(frame))
    parts = [posts for _, posts in with_posts(table, options)]
    return pl.concat(parts) if parts else pl.DataFrame(schema=["texts", "authors", "at"])


def _as_table(frame: Any) -> Table:
    if isinstance(frame, pl.DataFrame):
        columns = frame.drop(pl.selectors.object()).to_arrow()
    else:
        levels = [frame.index.get_level_values(name) for name in frame.index.names if name]
        cells = [*(column for _, column in frame.items()), *levels]  # an index may hold the times
        columns = pa.table(list(map(_as_arrow, cells)), distinct([str(of.name) for of in cells]))
    batches = [Rows(columns.slice(at, BATCH_ROWS)) for at in range(0, len(columns), BATCH_ROWS)]
    return Table("The frame", columns.schema, len(columns), lambda: iter(batches))


def _as_arrow(cells: Any) -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):  # objects of several kinds
        return text_column([None if is_missing(cell) else str(cell) for cell in cells]).to_arrow()


def with_added(frame: Any, added: pa.Table) -> Any:
    if isinstance(frame, pl.DataFrame):
        return frame.hstack(pl.DataFrame(added))
    series = sys.modules["pandas"].Series
    # As arrays, since a Series would be aligned by an index whose labels may repeat.
    lists = added.to_pydict().items()
    return frame.assign(**{name: series(cells, dtype=object).to_numpy() for name, cells in lists})
