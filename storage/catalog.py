"""DuckDB views over the weeks' Parquet files.

The rows stay out of the database: a DuckDB file admits no reader beside a writer, and keeps
deleted bytes.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from typing import TYPE_CHECKING

from tagdrift.digests import digest
from tagdrift.errors import UsageError
from tagdrift.storage.atomic import draft, put_in_place, write_text
from tagdrift.storage.checksums import stamp
from tagdrift.storage.workspace import CATALOG, Workspace

if TYPE_CHECKING:
    import duckdb
    import pyarrow

_ROWS_AT_ONCE = 20_000

Table = tuple[list[str], list[tuple[object, ...]]]  # column names, and rows


def save(workspace: Workspace, views: str) -> None:
    """Rebuilds catalog.duckdb if it is behind. Whoever has it open keeps the old one."""
    note, catalog = workspace.state("catalog.digest"), workspace.root / CATALOG
    if note.exists() and note.read_bytes() == digest(views, stamp(catalog)).encode():
        return
    with draft(note.parent) as path:
        with _connect(str(path), views):
            pass
        put_in_place(path, catalog)
    write_text(note, digest(views, stamp(catalog)))


def select(views: str, sql: str) -> Table:
    with relation(views, sql) as rows:
        return rows.columns, rows.fetchall()


@contextmanager
def relation(views: str, sql: str) -> Iterator["duckdb.DuckDBPyRelation"]:
    """A user's query, which runs as its rows are read."""
    import duckdb

    try:
        with _connect(":memory:", views) as connection:
            statements = connection.extract_statements(sql)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise UsageError("`sql` takes one query, and changes nothing.", "Write a SELECT.")
            rows = connection.sql(sql)
            names = enumerate(map(quoted, _distinct(rows.columns)), start=1)
            yield rows.project(", ".join(f"#{place} AS {name}" for place, name in names))
    except RuntimeError as error:
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    except duckdb.Error as error:
        raise UsageError(
            str(error).partition("\n")[0],
            "The views are posts, post_hashtags, hashtags, hashtag_pairs and metrics; "
            "try `DESCRIBE posts`.",
        ) from None


def batches(rows: "duckdb.DuckDBPyRelation") -> Iterator["pyarrow.RecordBatch"]:
    import duckdb

    try:
        yield from rows.to_arrow_reader(_ROWS_AT_ONCE)
    except OSError as error:  # which is how Arrow passes on a mistake in the query
        raise duckdb.Error(str(error)) from None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _distinct(names: Iterable[str]) -> list[str]:
    """A join may give two columns one name, and JSON would keep only one of them."""
    distinct: list[str] = []
    for name in names:
        tries = chain([name], (f"{name}_{number}" for number in count(1)))
        distinct.append(
            next(free for free in tries if free.lower() not in map(str.lower, distinct))
        )
    return distinct


@contextmanager
def _connect(database: str, views: str) -> Iterator["duckdb.DuckDBPyConnection"]:
    import duckdb

    with duckdb.connect(database, config={"autoinstall_known_extensions": False}) as connection:
        try:
            connection.execute(f"SET TimeZone = 'UTC'; {views}")
            yield connection
        except duckdb.IOException as error:
            if "-W" in str(error) and "No files found" in str(error):
                raise FileNotFoundError(str(error)) from None  # a week was swapped meanwhile
            raise
