"""The live sources' rows that no served shard holds yet.

A post moves from its spool to its source's week, and then into that week's shards. Reading in that
order may find it twice, and cannot miss it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tagdrift.digests import digest
from tagdrift.methods.options import LearnedOptions
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.stages.index import Indexed, index_name
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.manifests import LIVE_SOURCES, Spool, spool_of
from tagdrift.platforms.spool import SPOOLED, deletions_after, is_deleted
from tagdrift.storage.store import ArtifactStore
from tagdrift.storage.tables import scan_files, scan_parts
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

_BLOCKS = 4  # past the limit, the oldest rows are left out a quarter of it at a time


@dataclass(frozen=True)
class Unbuilt:
    """Of one source."""

    files: tuple[Path, ...]  # its weeks that are not built from these rows
    skipped: int  # its oldest rows, which are past the limit
    source: ArtifactStore
    spool_store: ArtifactStore
    spool: Spool

    def rows(self) -> pl.DataFrame:
        """`SPOOLED` rows."""
        weeks = [scan_files(self.source.checked(file.name)) for file in self.files]
        spooled = scan_parts(self.spool_store, self.spool, SPOOLED)
        deletions = deletions_after(self.spool_store, self.spool.merged)
        rows = pl.concat([SPOOLED.to_frame().lazy(), *weeks, spooled], how="diagonal")
        posts = rows.filter(pl.col("dropped").is_null()).slice(self.skipped)
        return posts.filter(pl.col("save").is_null() | ~is_deleted(deletions)).collect()


def unbuilt_rows(workspace: Workspace, served: Mapping[Week, Indexed]) -> dict[str, Unbuilt]:
    """For each live source. So that memory is bounded, it is at most half a window of posts."""
    spools = {name: store_of(workspace) for name, store_of in LIVE_SOURCES.items()}
    saved = {name: spool for name in spools if (spool := spool_of(workspace, name)).saves}
    state, limit = WorkspaceState(workspace), _most_rows(workspace)
    found = {}
    for name, spool in saved.items():
        source, merged = workspace.source(digest(name)), state.hydrated.get(digest(name))
        kept = merged.kept if merged else {}
        weeks = [week for week in kept if not _is_built(state, week, served)]
        excess, block = (
            spool.posts + sum(map(kept.__getitem__, weeks)) - limit,
            limit // _BLOCKS,
        )
        files = tuple(source.location(merged, week) for week in weeks) if merged else ()
        skipped = max(0, -(-excess // block) * block)
        found[name] = Unbuilt(files, skipped, source, spools[name], spool)
    return found


def _is_built(state: WorkspaceState, week: Week, served: Mapping[Week, Indexed]) -> bool:
    if state.pruned(week):
        return True
    if (
        served
        and week < min(served)
        and state.workspace.week(week).read_all(Indexed, index_name("*"))
    ):
        return True  # and has left the window
    filtered = FILTER.result(state, week)
    if not filtered or filtered.fingerprint != FILTER.fingerprint(state, week):
        return False
    if week in served:
        return served[week].files["posts"] == filtered.files["posts"]
    return not filtered.posts


def _most_rows(workspace: Workspace) -> int:
    window = workspace.settings.knn.window_posts or LearnedOptions().window_posts
    return max(window // 2, _BLOCKS)
