"""Built weeks, loaded as the history that a method is fitted on."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.errors import WorkspaceError
from tagdrift.predictors.interface import History
from tagdrift.search.neighbours import Search
from tagdrift.search.shards import read_shard
from tagdrift.storage.manifests import Indexed, Manifest
from tagdrift.storage.shelf import Shelf
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


def load_history(workspace: Workspace, window: Mapping[Week, Indexed], encoder: str) -> History:
    """The weeks of `window`, to be searched with vectors of the fingerprint `encoder`."""
    posts, vectors, shards = [], [], []
    for week, indexed in sorted(window.items()):
        if indexed.pin.fingerprint != encoder:
            raise WorkspaceError(
                f"The shards of {week} were made by another encoder.",
                f"Rebuild them with `tagdrift backfill {week} --from-stage encode`.",
            )
        shelf = workspace.week(week)
        try:
            posts.append(load_posts(shelf, indexed))
            vectors.append(load_vectors(shelf, indexed))
            for number in range(indexed.shards):
                path = shelf.path(indexed, f"shard-{number}")
                shards.append(read_shard(path, workspace.settings.search))
        except (RuntimeError, ValueError, EOFError, pl.exceptions.PolarsError):
            if not (damaged := shelf.damaged_files()):
                raise
            raise WorkspaceError(f"{damaged[0]} is damaged.", "Delete it and run again.") from None
    return History(pl.concat(posts), Search(shards, vectors, workspace.settings.device))


def load_posts(shelf: Shelf, manifest: Manifest, role: str = "posts") -> pl.DataFrame:
    # Opened here, since Polars would take brackets in the workspace's path for a pattern.
    with shelf.path(manifest, role).open("rb") as file:
        return pl.read_parquet(file)


def load_vectors(shelf: Shelf, manifest: Manifest, role: str = "vectors") -> NDArray[np.float16]:
    vectors: NDArray[np.float16] = np.load(shelf.path(manifest, role), mmap_mode="r")
    return vectors


def write_array(array: NDArray[Any], file: BinaryIO) -> None:
    # Given a real file, NumPy writes in C, and reports a full disk without saying so.
    np.save(SimpleNamespace(write=file.write), array)
