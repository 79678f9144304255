"""Rewriting the record: sources' rows, lists of ids, look-up caches and collected files."""

from collections import Counter

import polars as pl

from tagdrift.ledger.matches import Matches, find_matches
from tagdrift.ledger.tombstones import Tombstones
from tagdrift.pipeline.intake.id_lists.rows import catch_lists_up
from tagdrift.pipeline.intake.manifest import Hydrated
from tagdrift.pipeline.intake.tidy import merge_platform_rows
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.posts.reasons import Reason
from tagdrift.storage.manifest import HYDRATE, Manifest, Parts
from tagdrift.storage.store import ArtifactStore, Writer
from tagdrift.storage.tables import load_posts, rewritten, scan_parts, write_rows
from tagdrift.storage.workspace import Workspace


def erase_rows(workspace: Workspace, matches: Matches) -> None:
    """Hold the lock `sources`."""
    before = _data_files(workspace)
    merge_platform_rows(workspace)  # so that collected posts are counted like any source's
    if _data_files(workspace) != before:
        matches = find_matches(workspace, matches.tombstones)
    for store in workspace.stores():
        for name, manifest in store.read_all(Manifest).items():
            is_parts = isinstance(getattr(manifest, "rows", None), list)  # as `Parts` has
            if is_parts and _has_matches(store, manifest, matches):
                _rewrite_table(store, name, matches.tombstones)
    for key, hydrated in WorkspaceState(workspace).hydrated.items():
        if _has_matches(store := workspace.source(key), hydrated, matches):
            with store.writing() as writer:
                writer.earlier_seconds = hydrated.seconds
                writer.publish(HYDRATE, _without(writer, hydrated, matches))
    catch_lists_up(workspace)


def _data_files(workspace: Workspace) -> list[set[str]]:
    return [store.data_files() for store in workspace.record_stores()]


def _has_matches(store: ArtifactStore, manifest: Manifest, matches: Matches) -> bool:
    return any(matches.are_in(store, name) for name in manifest.files.values())


def _rewrite_table(store: ArtifactStore, name: str, tombstones: Tombstones) -> None:
    with store.writing() as writer:
        if table := store.read(name, Parts):
            rows = scan_parts(store, table, pl.Schema()).collect()
            left = rows.filter(~tombstones.matches(rows))
            writer.publish(name, rewritten(writer, table, left.lazy()))


def _without(writer: Writer, manifest: Hydrated, matches: Matches) -> Hydrated:
    if manifest.listed:  # its rows are made again from the answers, once it is seen to be behind
        behind = {
            group: listed.model_copy(update={"answers": None})
            for group, listed in manifest.listed.items()
        }
        return manifest.model_copy(update={"listed": behind})
    changed = manifest.model_copy(deep=True)
    for week, height in manifest.kept.items():
        if not matches.are_in(writer.store, manifest.files[week]):
            continue
        rows = load_posts(writer.store, manifest, role=week)
        if len(left := rows.filter(~matches.tombstones.matches(rows))):
            changed.files[week] = write_rows(writer, week, left.lazy())
            changed.kept[week] = len(left)
        else:
            del changed.files[week], changed.kept[week]
        is_earlier = week in manifest.dropped_earlier and not manifest.dropped.get(week)
        counts = changed.dropped_earlier if is_earlier else changed.dropped
        erased = Counter({Reason.ERASED.value: height - len(left)})
        counts[week] = dict(Counter(counts.get(week)) + erased)
    return changed.model_copy(update={"weeks": list(changed.kept)})
