"""`tagdrift.build`: what `tagdrift run` does, for posts that a program holds."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from tagdrift.cli.arguments import made_ready
from tagdrift.cli.run import update_weeks
from tagdrift.errors import UsageError
from tagdrift.pipeline.configure import configure_run, provisional_workspace
from tagdrift.storage.atomic import draft, put_in_place
from tagdrift.storage.workspace import INBOX, Workspace

if TYPE_CHECKING:
    import pandas as pd

PathName: TypeAlias = str | os.PathLike[str]
Posts: TypeAlias = "pd.DataFrame | pl.DataFrame | pl.LazyFrame | PathName | Iterable[PathName]"

# Every frame is this one source, so that a post given again replaces its earlier row.
FRAME = f"{INBOX}/data-frame.parquet"


def build_workspace(posts: Posts, root: PathName, encoder: str | None) -> None:
    workspace = made_ready(Workspace.at(root))
    if (frame := _as_frame(posts)) is None:
        workspace = configure_run(workspace, _as_paths(posts), encoder)
    else:
        with provisional_workspace(workspace), _delivered(frame, workspace) as path:
            workspace = configure_run(workspace, [str(path)], encoder, watch=False)
    update_weeks(workspace, None)


def _as_paths(posts: Any) -> list[str]:
    given = [posts] if isinstance(posts, str | os.PathLike) else posts
    paths = list(given) if isinstance(given, Iterable) and not isinstance(given, dict) else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        cause = f"Posts cannot be read from this {type(posts).__name__}."
        raise UsageError(cause, "Give a pandas or Polars DataFrame, or paths.")
    return list(map(os.fspath, paths))


def _as_frame(posts: Any) -> pl.LazyFrame | None:
    if isinstance(posts, pl.DataFrame | pl.LazyFrame):
        return posts.lazy()
    if not hasattr(posts, "iloc") or not hasattr(posts, "columns"):
        return None
    # An index counts if it has a name or holds times.
    has_index = any(posts.index.names) or posts.index.dtype.kind == "M"
    table = posts.reset_index(allow_duplicates=True) if has_index else posts
    columns = {str(name): _from_pandas(column) for name, column in reversed([*table.items()])}
    return pl.LazyFrame(dict(reversed(columns.items())))


def _from_pandas(column: Any) -> pl.Series:
    """One of mixed or unknown types, such as UUIDs, is written as text."""
    import pyarrow as pa

    try:
        array = pa.array(column, from_pandas=True)
        if not isinstance(array.type, pa.BaseExtensionType):
            return pl.Series(array)
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    from tagdrift.sources.normalize import text_column

    cells = zip(column, column.isna(), strict=True)
    return text_column([None if is_missing else str(cell) for cell, is_missing in cells])


@contextmanager
def _delivered(frame: pl.LazyFrame, workspace: Workspace) -> Iterator[Path]:
    """Only until its rows are stored: no erasure would reach a copy in the inbox."""
    path = workspace.root / FRAME
    with workspace.lock("frame"), draft(path.parent) as written:
        try:
            frame.sink_parquet(written)
        except pl.exceptions.PolarsError:
            cause = "The frame has a column of a type that cannot be stored."
            raise UsageError(
                cause, "Select the columns of the posts, or cast it to text."
            ) from None
        put_in_place(written, path)
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)
