"""A table of any format, as batches of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import polars as pl
import pyarrow as pa

from tagdrift.errors import UsageError
from tagdrift.serving.suggestions import Suggestion
from tagdrift.sources.normalize import BATCH_CHARACTERS

BATCH_ROWS = 2_048
ADDED = pl.Schema({"suggested": pl.List(pl.String), "scores": pl.List(pl.Float64)})

Item = TypeVar("Item")


@dataclass(frozen=True)
class Rows:
    columns: pa.Table
    objects: Sequence[dict[str, Any]] | None = None  # of JSON, whose rows need not be alike


@dataclass(frozen=True)
class CsvLayout:
    names: Sequence[str]  # which may be empty or repeated
    separator: str = ","
    has_mark: bool = False  # a byte order mark, by which Excel knows UTF-8


@dataclass(frozen=True)
class Table:
    name: str  # for messages
    schema: pa.Schema
    length: int | None  # unknown for a pipe
    batches: Callable[[], Iterator[Rows]]  # each call starts from the first row
    csv: CsvLayout | None = None


Write = Callable[[Rows, pl.DataFrame], object]  # takes rows, and their `ADDED` columns


def added_columns(found: Sequence[Sequence[Suggestion]]) -> pl.DataFrame:
    hashtags = [[suggestion.hashtag for suggestion in row] for row in found]
    scores = [[suggestion.score for suggestion in row] for row in found]
    return pl.DataFrame([hashtags, scores], ADDED, orient="col")


def check_room(table: Table) -> None:
    if taken := [name for name in ADDED if name in table.schema.names]:
        cause = f"{table.name} has a column `{taken[0]}` already, which would be lost."
        raise UsageError(cause, "Rename or drop it.")


def in_batches(
    items: Iterable[Item], size: Callable[[Item], int], most: int = BATCH_ROWS
) -> Iterator[list[Item]]:
    """Of at most `most` items, and fewer where they are large."""
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        if (total := total + size(item)) > BATCH_CHARACTERS or len(batch) == most:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
