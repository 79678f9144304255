"""A table of any format, as batches of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import polars as pl

from tagdrift.errors import UsageError
from tagdrift.serving.suggestions import Suggestion

BATCH_ROWS = 2_048
BATCH_CHARACTERS = 32 << 20
ADDED = pl.Schema({"suggested": pl.List(pl.String), "scores": pl.List(pl.Float64)})

Item = TypeVar("Item")


@dataclass(frozen=True)
class Rows:
    """Beside the frame stands what was read, so that its own format gets it back exactly."""

    frame: pl.DataFrame
    objects: Sequence[dict[str, Any]] | None = None  # of JSON, whose rows need not be alike
    lines: Sequence[str] = ()  # that held the objects
    arrow: Any = None  # of Parquet


@dataclass(frozen=True)
class CsvLayout:
    names: Sequence[str]  # which may be empty or repeated
    separator: str = ","
    has_mark: bool = False  # a byte order mark, by which Excel knows UTF-8


@dataclass(frozen=True)
class InputTable:
    name: str  # for messages
    schema: pl.Schema
    length: int | None  # unknown for a pipe
    batches: Callable[[], Iterator[Rows]]  # each call starts from the first row
    csv: CsvLayout | None = None
    arrow_schema: Any = None


Write = Callable[[Rows, pl.DataFrame], object]  # takes rows, and their `ADDED` columns


def added_columns(found: Iterable[Sequence[Suggestion]]) -> pl.DataFrame:
    hashtags, scores = [], []
    for row in found:
        hashtags.append([suggestion.hashtag for suggestion in row])
        scores.append([suggestion.score for suggestion in row])
    return pl.DataFrame([hashtags, scores], ADDED, orient="col")


def check_room(table: InputTable) -> None:
    if taken := [name for name in ADDED if name in table.schema]:
        cause = f"{table.name} has a column `{taken[0]}` already, which would be lost."
        raise UsageError(cause, "Rename or drop it.")


def is_text(dtype: pl.DataType) -> bool:
    """Whether its values can be written as text."""
    return not any(kind in str(dtype) for kind in ("Binary", "Object", "Extension"))


def check_text(table: InputTable) -> None:
    if names := [name for name, dtype in table.schema.items() if not is_text(dtype)]:
        cause = f"The column `{names[0]}` of {table.name} holds bytes, which are no text."
        raise UsageError(cause, "Write Parquet, or drop that column.")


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
