"""JSON lines. An object that is written as JSON again keeps its own keys and values."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from tagdrift.errors import UsageError
from tagdrift.serving.tables.table import Rows, Table, Write, in_batches
from tagdrift.sources.columns import MAX_COLUMNS
from tagdrift.sources.normalize import text_column
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import UNDECODED, Stream

_TEXT = pa.string()
# By the kinds of value that a key has. With any other mixture its column is text.
_TYPES = {
    frozenset({"bool"}): pa.bool_(),
    frozenset({"int"}): pa.int64(),
    frozenset({"long"}): pa.int64(),
    frozenset({"int", "long"}): pa.int64(),
    frozenset({"float"}): pa.float64(),
    frozenset({"int", "float"}): pa.float64(),
}


def read(stream: Stream, options: ReadOptions) -> Table:
    kinds: dict[str, set[str]] = defaultdict(set)
    length = 0
    for row, _ in _objects(stream):
        length += 1
        for key, value in row.items():
            kinds[key].add(_kind(value))
        if len(kinds) > MAX_COLUMNS:
            cause = f"has over {MAX_COLUMNS:,} different keys."
            raise stream.error(cause, "Give each post an object of its own, with the same keys.")
    types = (_TYPES.get(frozenset(found - {"NoneType"}), _TEXT) for found in kinds.values())
    schema = pa.schema(zip(text_column(list(kinds)), types, strict=True))

    def batches() -> Iterator[Rows]:
        for batch in in_batches(_objects(stream), size=lambda sized: sized[1]):
            objects = [row for row, _ in batch]
            fields = zip(kinds, schema.types, strict=True)
            columns = [as_column([row.get(key) for row in objects], type_) for key, type_ in fields]
            yield Rows(pa.table(columns, schema=schema), objects)

    return Table(stream.name, schema, length, batches)


def _objects(stream: Stream) -> Iterator[tuple[dict[str, Any], int]]:
    for number, line in enumerate(stream.lines(), 1):
        if not line.strip() or line.startswith(("//", "```")):
            continue
        try:
            row = None if UNDECODED.search(line) else json.loads(line.rstrip(", "))
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            remedy = "Save it as JSON lines in UTF-8: one object on each line."
            raise stream.error("is not a whole JSON object.", remedy, number)
        yield row, len(line)


def _kind(value: object) -> str:
    if type(value) is int and abs(value) > 2**53:  # a float would round it
        return "long" if abs(value) < 2**63 else "str"
    return type(value).__name__


def as_column(values: list[Any], type_: pa.DataType = _TEXT) -> pa.Array:
    if type_ != _TEXT:
        return pa.array(values, type_)
    texts = [value if isinstance(value, str | None) else _dumps(value) for value in values]
    return text_column(texts).to_arrow().cast(type_)


def _dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


@contextmanager
def writing(path: Path, table: Table, suffix: str) -> Iterator[Write]:
    def write(rows: Rows, added: pa.Table) -> None:
        if rows.objects is None:
            file.write(as_polars(rows, table).hstack(pl.DataFrame(added)).write_ndjson())
        else:
            tagged = zip(rows.objects, added.to_pylist(), strict=True)
            file.writelines(f"{_dumps(row | more)}\n" for row, more in tagged)

    # Half of a surrogate pair goes back to being its escape.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        yield write


def as_polars(rows: Rows, table: Table) -> pl.DataFrame:
    """For writing as text."""
    for field in table.schema:
        if "binary" in str(field.type):
            cause = f"The column `{field.name}` of {table.name} holds bytes, which are no text."
            raise UsageError(cause, "Write Parquet, or drop that column.")
    return pl.DataFrame(rows.columns)
