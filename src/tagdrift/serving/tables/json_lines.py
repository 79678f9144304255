"""JSON lines. An object that is written as JSON again keeps its line as it was."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from tagdrift.serving.tables.table import InputTable, Rows, Write, check_text, in_batches
from tagdrift.sources.columns import MAX_COLUMNS
from tagdrift.sources.normalize import text_column
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import UNDECODED, Stream

# By the kinds of value that a key has. With any other mixture its column is text.
_TYPES = {
    frozenset({"bool"}): pl.Boolean(),
    frozenset({"int"}): pl.Int64(),
    frozenset({"long"}): pl.Int64(),
    frozenset({"int", "long"}): pl.Int64(),
    frozenset({"float"}): pl.Float64(),
    frozenset({"int", "float"}): pl.Float64(),
}


def read(stream: Stream, options: ReadOptions) -> InputTable:
    kinds: dict[str, set[str]] = defaultdict(set)
    length = 0
    for row, _ in _objects(stream):
        length += 1
        for key, value in row.items():
            kinds[key].add(_kind(value))
        if len(kinds) > MAX_COLUMNS:
            cause = f"has over {MAX_COLUMNS:,} different keys."
            raise stream.error(cause, "Give each post an object of its own, with the same keys.")
    types = (_TYPES.get(frozenset(found - {"NoneType"}), pl.String()) for found in kinds.values())
    schema = pl.Schema(zip(text_column(list(kinds)), types, strict=True))

    def batches() -> Iterator[Rows]:
        for batch in in_batches(_objects(stream), size=lambda pair: len(pair[1])):
            objects = [row for row, _ in batch]
            fields = zip(kinds, schema.dtypes(), strict=True)
            columns = [_column([row.get(key) for row in objects], type_) for key, type_ in fields]
            yield Rows(pl.DataFrame(columns, schema), objects, [line for _, line in batch])

    return InputTable(stream.name, schema, length, batches)


def _objects(stream: Stream) -> Iterator[tuple[dict[str, Any], str]]:
    for number, line in enumerate(stream.lines(), 1):
        if not line.strip() or line.startswith(("//", "```")):
            continue
        try:
            row = None if UNDECODED.search(line) else json.loads(line := line.strip(", \t"))
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            remedy = "Save it as JSON lines in UTF-8: one object on each line."
            raise stream.error("is not a whole JSON object.", remedy, number)
        yield row, line


def _kind(value: object) -> str:
    if type(value) is int and abs(value) > 2**53:  # a float would round it
        return "long" if abs(value) < 2**63 else "str"
    return type(value).__name__


def _column(values: list[Any], type_: pl.DataType) -> pl.Series:
    if type_ != pl.String:
        return pl.Series(values, dtype=type_, strict=False)
    texts = [value if isinstance(value, str | None) else _dumps(value) for value in values]
    return text_column(texts)


def _dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


@contextmanager
def writing(path: Path, table: InputTable, suffix: str) -> Iterator[Write]:
    check_text(table)

    def write(rows: Rows, added: pl.DataFrame) -> None:
        if rows.objects is None:
            file.write(rows.frame.hstack(added).write_ndjson())
        else:
            for row, line, more in zip(rows.objects, rows.lines, added.to_dicts(), strict=True):
                file.write(f"{line[:-1]}{', ' if row else ''}{_dumps(more)[1:]}\n")

    with path.open("w", encoding="utf-8", newline="") as file:
        yield write
