"""Before files are read: pruning is finished, and the platforms' rows reach their sources."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection

import polars as pl

from tagdrift.digests import digest
from tagdrift.pipeline.intake.id_lists.rows import catch_lists_up
from tagdrift.pipeline.intake.manifest import Hydrated
from tagdrift.pipeline.intake.rows import without_pruned
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import drop_outdated_models
from tagdrift.platforms.answer_cache import prune_answers
from tagdrift.platforms.manifests import (
    LIVE_SOURCES,
    MARKS,
    POSTED,
    REMOVALS,
    SPOOL,
    Spool,
)
from tagdrift.platforms.spool import REMOVAL, SPOOLED, deletions_after, is_deleted
from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import POST, week_of
from tagdrift.storage.manifest import HYDRATE, Manifest, Parts
from tagdrift.storage.store import Writer
from tagdrift.storage.tables import emptied, rewritten, scan_files, scan_parts, write_rows
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)

_MARKS_KEPT = 1_000_000


def tidy_sources(workspace: Workspace) -> None:
    """Removes what is left of pruned weeks, and whatever a killed reader left."""
    with workspace.lock("sources"):
        # Rows go last: while they are there, the next command knows what is unfinished.
        if weeks := WorkspaceState(workspace).half_pruned():
            for week in weeks:
                with workspace.week(week).writing() as writer:
                    writer.retract_data()
            drop_outdated_models(workspace)
            _drop_analyses(workspace, weeks)
        merge_platform_rows(workspace)
        state = WorkspaceState(workspace)
        for key in workspace.source_keys():
            with workspace.source(key).writing() as writer:
                manifest = state.hydrated.get(key)
                if manifest and (tidied := without_pruned(state, manifest)) != manifest:
                    writer.publish(HYDRATE, tidied)


def merge_platform_rows(workspace: Workspace) -> None:
    """Answers go to their lists, and live posts to their weeks, unless those are pruned."""
    with workspace.lock("sources"):
        state = WorkspaceState(workspace)
        for group in workspace.lookup_groups():
            prune_answers(workspace, group, state.pruned)
        with workspace.spending().writing():  # which sweeps what a killed look-up left
            catch_lists_up(workspace)
        for source in LIVE_SOURCES:
            _merge_spool(workspace, source)


def _drop_analyses(workspace: Workspace, weeks: Collection[Week]) -> None:
    """What research keeps of those weeks' posts. A study's report holds none, and stays."""
    for store in workspace.studies():
        if names := [
            name
            for name, manifest in store.read_all(Manifest).items()
            if manifest.files and name != "report" and set(weeks).intersection(manifest.weeks)
        ]:
            with store.writing() as writer:
                writer.retract(*names)


def _merge_spool(workspace: Workspace, source: str) -> None:
    """Moves the spool's posts to their weeks, but for those that were deleted while they waited.

    A post that was merged earlier may be in shards and models, so it is left for an erasure.
    The source's fingerprint is the last save that it has, so a kill here adds nothing twice.
    """
    store = LIVE_SOURCES[source](workspace)
    if not store.folder.exists():
        return
    with store.writing() as spooling:
        if (spool := store.read(SPOOL, Spool)) and spool.rows:
            with workspace.source(digest(source)).writing() as writer:
                earlier = writer.store.read(HYDRATE, Hydrated) or _nothing_yet(source)
                last = int(earlier.fingerprint)
                rows = scan_parts(store, spool, SPOOLED).filter(pl.col("save") > last)
                merged = _merged(writer, earlier, rows, deletions_after(store, last))
                writer.publish(HYDRATE, merged.model_copy(update={"fingerprint": str(spool.saves)}))
            _keep_marks(spooling, spool)
            changes = {"weeks": [], "merged": spool.saves, "posts": 0}
            spooling.publish(SPOOL, emptied(spool).model_copy(update=changes))
            log.info("Merged %s rows of %s.", f"{merged.rows_read - earlier.rows_read:,}", source)
        _prune_removals(WorkspaceState(workspace), spooling)


def _keep_marks(writer: Writer, spool: Spool) -> None:
    """So that a dropped post that is sent again is not counted again."""
    table = writer.store.read(MARKS, Parts) or Parts()
    new = scan_parts(writer.store, spool, SPOOLED).select("mark").drop_nulls().collect()
    if new.height:
        marks = pl.concat([scan_parts(writer.store, table, new.schema), new.lazy()])
        writer.publish(MARKS, rewritten(writer, table, marks.tail(_MARKS_KEPT)))


def _nothing_yet(source: str) -> Hydrated:
    return Hydrated(
        fingerprint="0",
        source=source,
        path=source,
        hashtag_rule=None if source == POSTED else "x",
        rows_read=0,
        retained=0,
        kept={},
        dropped={},
        dropped_undated={},
        first_bad_lines={},
    )


def _merged(
    writer: Writer, earlier: Hydrated, rows: pl.LazyFrame, deleted: pl.DataFrame
) -> Hydrated:
    files, kept = dict(earlier.files), dict(earlier.kept)
    dropped: dict[Week | None, Counter[str]] = defaultdict(Counter)
    dropped.update({week: Counter(counts) for week, counts in earlier.dropped.items()})
    dropped[None].update(earlier.dropped_undated)
    rows = rows.with_columns(week=week_of())
    counts = rows.group_by("week", "dropped").agg(pl.col("rows").sum()).collect()
    arrived: dict[Week, int] = {}
    for name, reason, count in counts.iter_rows():
        if reason:
            dropped[name and Week(name)][reason] += count
        else:
            arrived[Week(name)] = count

    for week, height in sorted(arrived.items()):
        posts = rows.filter(pl.col("dropped").is_null(), ~is_deleted(deleted), week=str(week))
        left = posts.select(pl.len()).collect(engine="streaming").item()
        dropped[week] += Counter({Reason.DELETED.value: height - left})
        parts = [posts.select(POST.names())]
        if week in kept:
            parts.insert(0, scan_files(writer.store.path(earlier, week)))
        if left:
            files[str(week)] = write_rows(writer, week, pl.concat(parts))
            kept[week] = kept.get(week, 0) + left

    changes = {
        "files": files,
        "weeks": sorted(kept),
        "rows_read": earlier.rows_read + int(counts["rows"].sum()),
        "kept": dict(sorted(kept.items())),
        "dropped": {week: dict(drops) for week, drops in dropped.items() if week and drops},
        "dropped_undated": dict(dropped[None]),
    }
    return earlier.model_copy(update=changes)


def _prune_removals(state: WorkspaceState, writer: Writer) -> None:
    """A deletion seen in a pruned week is of a post that went with that week or before it."""
    table = writer.store.read(REMOVALS, Parts)
    if table and any(map(state.pruned, table.weeks)):
        left = [week for week in table.weeks if not state.pruned(week)]
        is_left = week_of("seen_at").is_in(left).fill_null(True)
        rows = scan_parts(writer.store, table, REMOVAL).filter(is_left)
        writer.publish(REMOVALS, rewritten(writer, table, rows).model_copy(update={"weeks": left}))
