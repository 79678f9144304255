"""`tagdrift.build`: what `tagdrift run` does, for posts that a program holds."""

import os
from collections.abc import Iterable
from typing import Any, TypeAlias

import polars as pl
import pyarrow as pa

from tagdrift.errors import SourceError, UsageError
from tagdrift.operations.repair import heal
from tagdrift.pipeline.configure import provisional_workspace
from tagdrift.pipeline.intake.files import FRAME
from tagdrift.pipeline.intake.hydrate import new_sources_on_trial
from tagdrift.service.building import build
from tagdrift.sources.guessing.messages import Ambiguous
from tagdrift.sources.normalize import text_column
from tagdrift.storage.atomic import draft, put_in_place
from tagdrift.storage.workspace import Workspace

PathName: TypeAlias = str | os.PathLike[str]
Posts: TypeAlias = pl.DataFrame | pl.LazyFrame | PathName | Iterable[PathName]  # or a pandas frame


def build_workspace(posts: Posts, root: PathName, encoder: str | None) -> None:
    workspace, frame = Workspace.at(root), _as_frame(posts)
    paths = _as_paths(posts) if frame is None else []
    if workspace.exists:
        heal(workspace)
    try:
        if frame is not None:
            _store(frame, workspace)
        build(workspace, paths, encoder)
    except Ambiguous as error:
        raise SourceError(error.for_terminal()) from None


def _as_paths(posts: Any) -> list[str]:
    given = [posts] if isinstance(posts, str | os.PathLike) else posts
    paths = list(given) if isinstance(given, Iterable) and not isinstance(given, dict) else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        cause = f"Posts cannot be read from this {type(posts).__name__}."
        raise UsageError(cause, "Give a pandas or Polars DataFrame, or paths.")
    return [os.fspath(path) for path in paths]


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
    try:
        array = pa.array(column, from_pandas=True)
        if not isinstance(array.type, pa.BaseExtensionType):
            return pl.Series(array)
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    cells = zip(column, column.isna(), strict=True)
    return text_column([None if is_missing else str(cell) for cell, is_missing in cells])


def _store(frame: pl.LazyFrame, workspace: Workspace) -> None:
    """Its file is there only until its rows are stored, since no erasure reaches the inbox."""
    path = workspace.root / FRAME
    with provisional_workspace(workspace), workspace.lock("sources"), draft(path.parent) as written:
        try:
            frame.sink_parquet(written)
        except pl.exceptions.PolarsError:
            cause = "The frame has a column of a type that cannot be stored."
            raise UsageError(
                cause, "Select the columns of the posts, or cast it to text."
            ) from None
        put_in_place(written, path)
        try:
            with new_sources_on_trial(workspace, [FRAME]):
                pass
        finally:
            path.unlink(missing_ok=True)
