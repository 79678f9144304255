"""A table of any format, as batches of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa

from tagdrift.errors import UsageError
from tagdrift.serving.suggestions import Suggestion
from tagdrift.sources.normalize import BATCH_CHARACTERS

BATCH_ROWS = 2_048
ADDED = pa.schema({"suggested": pa.list_(pa.string()), "scores": pa.list_(pa.float64())})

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


Write = Callable[[Rows, pa.Table], object]  # takes rows, and their `ADDED` columns


def added_columns(found: Iterable[Sequence[Suggestion]]) -> pa.Table:
    hashtags, scores = [], []
    for row in found:
        hashtags.append([suggestion.hashtag for suggestion in row])
        scores.append([suggestion.score for suggestion in row])
    return pa.table([hashtags, scores], schema=ADDED)


def check_room(table: Table) -> None:
    if taken := [name for name in ADDED.names if name in table.schema.names]:
        cause = f"{table.name} has a column `{taken[0]}` already, which would be lost."
        raise UsageError(cause, "Rename or drop it.")


def distinct(names: Sequence[str]) -> list[str]:
    """A second `a` is `a.1`, as in pandas."""
    found: dict[str, None] = {}
    for name in names:
        spellings = (f"{name}.{count}" if count else name for count in range(len(names)))
        found[next(spelling for spelling in spellings if spelling not in found)] = None
    return list(found)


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
