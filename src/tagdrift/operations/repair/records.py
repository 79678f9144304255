"""Damaged files that no stage derives: sources' rows, platforms' answers, trained models."""

import logging
from collections import Counter, defaultdict
from pathlib import Path

import polars as pl

from tagdrift.digests import digest
from tagdrift.operations.repair.derived import manifests_naming
from tagdrift.pipeline.intake.files import COLLECTOR, all_sources, source_files
from tagdrift.pipeline.intake.hydrate import read_back
from tagdrift.pipeline.intake.manifest import Hydrated
from tagdrift.posts.reasons import Reason
from tagdrift.storage.atomic import remove
from tagdrift.storage.checksums import matches_digest, remove_document
from tagdrift.storage.damage import Damage
from tagdrift.storage.manifest import HYDRATE, PRUNED
from tagdrift.storage.store import ArtifactStore, Writer
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)

_UNREAD = "0"  # no file's fingerprint, and the collector's before its first save


def recover_sources(workspace: Workspace, lost: list[Damage]) -> None:
    """A source's manifest from its rows, and its rows from its file, as far as they go."""
    rows: dict[str, list[str]] = defaultdict(list)
    with workspace.lock("sources"):
        for damage in lost:
            if damage.store.owner == HYDRATE and damage.is_manifest:
                _adopt_rows(workspace, damage.store)
            elif damage.store.owner == HYDRATE:
                rows[damage.store.folder.name].append(damage.path.name)
        for key, files in rows.items():
            read_back(workspace, key, files)


def give_up(workspace: Workspace, damage: Damage) -> None:
    """Goes on without a file. Lost rows are counted, and their source is read again."""
    store, writer = damage.store, Writer(damage.store)
    with workspace.lock("sources"), workspace.swap_lock():
        if damage.is_manifest:
            writer.retract(damage.path.stem)
        for name, manifest in manifests_naming(damage).items():
            if name == HYDRATE and (rows := store.read(HYDRATE, Hydrated)):
                writer.publish(HYDRATE, _without(rows, damage.path.name))
            elif name == PRUNED:  # the week stays pruned
                store.amend(name, manifest, files={})
            else:
                remove_document(store.manifest_path(name))
        remove(damage.path)


def _adopt_rows(workspace: Workspace, store: ArtifactStore) -> None:
    """The counts of dropped rows come back only if the file is still there to be read."""
    paths = sorted(store.folder.glob("*.parquet"), key=lambda path: path.stat().st_mtime)
    if not all(matches_digest(path) and not path.name.startswith("ids-") for path in paths):
        return
    newest = dict(sorted({Week(path.name.rpartition("-")[0]): path for path in paths}.items()))
    source, path = _origin(workspace, store.folder)
    manifest = Hydrated(
        fingerprint=_UNREAD,
        files={str(week): rows.name for week, rows in newest.items()},
        weeks=list(newest),
        source=source,
        path=path,
        rows_read=0,
        retained=sum((kept := {week: _height(rows) for week, rows in newest.items()}).values()),
        kept=kept,
        dropped={},
        dropped_undated={},
        first_bad_lines={},
    )
    Writer(store).publish(HYDRATE, manifest)
    log.warning("%s was lost, and is made again from its rows.", store.manifest_path(HYDRATE))


def _origin(workspace: Workspace, folder: Path) -> tuple[str, str]:
    if folder.name == digest(COLLECTOR):
        return COLLECTOR, COLLECTOR
    for file in source_files(workspace, all_sources(workspace)):
        if file.key == folder.name:
            return file.source, workspace.portable(file.path)
    return workspace.portable(folder), workspace.portable(folder)


def _height(rows: Path) -> int:
    return pl.read_parquet(rows.read_bytes(), columns=["id"]).height


def _without(manifest: Hydrated, file: str) -> Hydrated:
    files = {role: name for role, name in manifest.files.items() if name != file}
    kept = {week: rows for week, rows in manifest.kept.items() if week in files}
    lost = {
        week: dict(Counter(manifest.dropped_earlier.get(week)) + Counter({Reason.LOST.value: rows}))
        for week, rows in manifest.kept.items()
        if week not in kept
    }
    changes = {
        "fingerprint": _UNREAD,
        "files": files,
        "weeks": list(kept),
        "kept": kept,
        "dropped_earlier": manifest.dropped_earlier | lost,
    }
    return manifest.model_copy(update=changes)
