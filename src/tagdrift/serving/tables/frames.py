"""Frames of pandas and of Polars. pandas need not be installed, so it is never imported."""

import sys
from collections.abc import Iterator
from datetime import date
from functools import partial
from numbers import Number
from typing import Any, Protocol, TypeVar
from uuid import UUID

import polars as pl

from tagdrift.serving.arguments import is_missing
from tagdrift.serving.tables.table import BATCH_ROWS, InputTable, Rows, check_room, distinct
from tagdrift.sources.options import ReadOptions


class HasColumns(Protocol):
    @property
    def columns(self) -> Any: ...


Frame = TypeVar("Frame", bound=HasColumns)


def is_frame(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(value, (pl.DataFrame, pandas.DataFrame) if pandas else pl.DataFrame)


def posts_of(frame: Any, options: ReadOptions) -> pl.DataFrame:
    from tagdrift.serving.tables.posts import with_posts  # which a call with texts need not load

    batches = _of_polars if isinstance(frame, pl.DataFrame) else _of_pandas
    schema = pl.Schema(dict.fromkeys(map(str, frame.columns), pl.Unknown))
    check_room(table := InputTable("The frame", schema, len(frame), partial(batches, frame)))
    parts = [posts for _, posts in with_posts(table, options)]
    return pl.concat(parts) if parts else pl.DataFrame(schema=["texts", "authors", "at"])


def _of_polars(frame: pl.DataFrame) -> Iterator[Rows]:
    return map(Rows, frame.iter_slices(BATCH_ROWS))


def _of_pandas(frame: Any) -> Iterator[Rows]:
    """As objects, since a column may hold values of any kinds."""
    for start in range(0, len(frame), BATCH_ROWS):
        part = frame.iloc[start : start + BATCH_ROWS]
        if any(part.index.names) or part.index.dtype.kind == "M":  # it may hold the times
            part = part.reset_index(allow_duplicates=True)
        names, rows = (
            distinct(list(map(str, part.columns))),
            part.itertuples(index=False, name=None),
        )
        yield Rows(
            pl.DataFrame(), [dict(zip(names, map(_plain, row), strict=True)) for row in rows]
        )


def _plain(cell: object) -> object:
    """What is no text, time, number or object, such as a vector, can be no field of a post."""
    if is_missing(cell) or not isinstance(cell, str | date | Number | UUID | dict):
        return None
    return cell if isinstance(cell, dict) else str(cell)


def with_added(frame: Any, added: pl.DataFrame) -> Any:
    if isinstance(frame, pl.DataFrame):
        return frame.hstack(added)
    series = sys.modules["pandas"].Series
    # As arrays, since a Series would be aligned by an index whose labels may repeat.
    lists = added.to_dict(as_series=False).items()
    return frame.assign(**{name: series(cells, dtype=object).to_numpy() for name, cells in lists})
