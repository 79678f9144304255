"""Built weeks, loaded as the history that a method is fitted on."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.errors import WorkspaceError
from tagdrift.methods.interface import History
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.stages.index import Indexed, indexes_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.search.building import build_shards
from tagdrift.search.neighbours import Search, SharedSearch
from tagdrift.search.shards import read_shard, tuned
from tagdrift.settings.schema import Settings
from tagdrift.storage.tables import load_posts, load_vectors
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.ranking import EncodedPosts
from tagdrift.weeks import Week


def encoded_posts(state: WorkspaceState, periods: Sequence[Sequence[Week]]) -> list[EncodedPosts]:
    return [
        EncodedPosts(number, load_posts(store, indexed), load_vectors(store, indexed))
        for number, weeks in enumerate(periods)
        for week, indexed in indexes_of(state, weeks).items()
        for store in [state.workspace.week(week)]
    ]


def posts_of(state: WorkspaceState, week: Week) -> pl.DataFrame:
    """Those that a filtered week keeps."""
    filtered = FILTER.result(state, week)
    assert filtered
    return load_posts(state.workspace.week(week), filtered)


def history_of(state: WorkspaceState, *window: Week) -> History:
    return load_history(state.workspace, indexes_of(state, window), state.encoder)


def load_history(workspace: Workspace, window: Mapping[Week, Indexed], encoder: str) -> History:
    """The weeks of `window`, to be searched with vectors of the fingerprint `encoder`."""
    posts, vectors, shards = [], [], []
    for week, indexed in sorted(window.items()):
        if indexed.pin.fingerprint != encoder:
            raise WorkspaceError(
                f"The shards of {week} were made by another encoder.",
                f"Rebuild them with `tagdrift backfill {week} --from-stage encode`.",
            )
        store = workspace.week(week)
        posts.append(load_posts(store, indexed))
        vectors.append(load_vectors(store, indexed))
        for number in range(indexed.shards):
            path = store.path(indexed, f"shard-{number}")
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
