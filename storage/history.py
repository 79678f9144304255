"""Built weeks, loaded as the history that a method is fitted on."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.errors import WorkspaceError
from tagdrift.predictors.interface import History
from tagdrift.search.building import build_shards
from tagdrift.search.neighbours import Search
from tagdrift.search.shards import read_shard, tuned
from tagdrift.search.shared import SharedSearch
from tagdrift.settings.schema import Settings
from tagdrift.storage.manifests import Indexed, Manifest, Ranked
from tagdrift.storage.shelf import Shelf
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

if TYPE_CHECKING:
    from tagdrift.predictors.learned.weights import Weights


def posts_of(survey: Survey, week: Week) -> pl.DataFrame:
    """Those that a filtered week keeps."""
    filtered = survey.filtered(week)
    assert filtered
    return load_posts(survey.workspace.week(week), filtered)


def history_of(survey: Survey, *window: Week) -> History:
    return load_history(survey.workspace, survey.indexes(window), survey.encoder)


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
        posts.append(load_posts(shelf, indexed))
        vectors.append(load_vectors(shelf, indexed))
        for number in range(indexed.shards):
            path = shelf.path(indexed, f"shard-{number}")
            shards.append(read_shard(path, workspace.settings.search))
    return History(pl.concat(posts), Search(shards, vectors, workspace.settings.device))


def history_in_memory(
    posts: pl.DataFrame, weekly: Sequence[NDArray[np.float16]], settings: Settings
) -> History:
    """With shards that are built here from each week's vectors, and not stored."""
    shards = [
        tuned(shard, settings.search)
        for vectors in weekly
        for shard in build_shards(vectors, settings.search, settings.device)
    ]
    return History(posts, SharedSearch(shards, weekly, settings.device))


def load_weights(workspace: Workspace, ranked: Ranked) -> "Weights | None":
    if not ranked.files:
        return None
    from tagdrift.predictors.learned.weights import Weights

    return Weights(workspace.week(ranked.weeks[-1]).path(ranked, "weights").read_text())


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
