"""Built weeks, loaded as the history that a method is fitted on."""

from collections.abc import Container, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.errors import WorkspaceError
from tagdrift.methods.interface import History
from tagdrift.methods.options import MethodOptions
from tagdrift.pipeline.stages.filter import FILTER, WRITTEN, Filtered
from tagdrift.pipeline.stages.index import Indexed, indexes_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.windows import weeks_seen, window_before
from tagdrift.search.building import build_shards
from tagdrift.search.neighbours import Search, SharedSearch
from tagdrift.search.shards import read_shard, tuned
from tagdrift.settings.schema import Settings
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import ArtifactStore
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


def history_before(
    state: WorkspaceState, week: Week, options: MethodOptions, and_its_own: bool = False
) -> History:
    """What a method may see of the weeks before `week`."""
    window = window_before(state, week, options)
    weeks = [*weeks_seen(state, week, options), *[week] * and_its_own]
    memory = weeks[: len(weeks) - and_its_own - len(window)]
    return load_history(
        state.workspace, indexes_of(state, weeks), state.encoder, memory, options.is_learned
    )


def load_history(
    workspace: Workspace,
    weeks: Mapping[Week, Indexed],
    encoder: str,
    memory: Container[Week] = (),
    with_words: bool = False,
) -> History:
    """For vectors of the fingerprint `encoder`. The oldest weeks, if `memory`, are not searched."""
    posts, vectors, shards = [], [], []
    for week, indexed in sorted(weeks.items()):
        if indexed.pin.fingerprint != encoder:
            raise WorkspaceError(
                f"The shards of {week} were made by another encoder.",
                f"Rebuild them with `tagdrift backfill {week} --from-stage encode`.",
            )
        store = workspace.week(week)
        rows = load_posts(store, indexed)
        posts.append(with_its_words(store, indexed, rows) if with_words else rows)
        vectors.append(load_vectors(store, indexed))
        for number in range(0 if week in memory else indexed.shards):
            path = store.path(indexed, f"shard-{number}")
            shards.append(read_shard(path, workspace.settings.search))
    return History(pl.concat(posts), Search(shards, vectors, workspace.settings.device))


def with_its_words(store: ArtifactStore, manifest: Manifest, posts: pl.DataFrame) -> pl.DataFrame:
    """The stored `words`, unless the week has been filtered again since the manifest's posts."""
    filtered = store.read(FILTER.name, Filtered)
    if (
        filtered
        and WRITTEN in filtered.files
        and filtered.files["posts"] == manifest.files["posts"]
    ):
        return posts.with_columns(load_posts(store, filtered, WRITTEN, ["words"]))
    from tagdrift.methods.ranker.state.tokens import word_lists

    return posts.with_columns(word_lists(posts["text"]))


def history_in_memory(
    posts: pl.DataFrame, weekly: Sequence[NDArray[np.float16]], settings: Settings, memory: int = 0
) -> History:
    """With shards that are built here from the vectors of all but the first `memory` weeks."""
    shards = [
        tuned(shard, settings.search)
        for vectors in weekly[memory:]
        for shard in build_shards(vectors, settings.search, settings.device)
    ]
    return History(posts, SharedSearch(shards, weekly, settings.device))
