"""Damaged files: what can be derived is made again, and nothing is given up unasked."""

import logging
import shutil
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from tagdrift.digests import digest
from tagdrift.errors import DamagedFile
from tagdrift.ledger.manifest import ledger_manifest, require_sound_key
from tagdrift.pipeline.intake.files import all_sources, source_files
from tagdrift.pipeline.intake.manifest import Hydrated
from tagdrift.pipeline.pins import saved_pin
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.stages.fit import ranker_name
from tagdrift.pipeline.stages.index import index_name
from tagdrift.pipeline.training.store import CHECKPOINT
from tagdrift.platforms.manifests import LIVE_SOURCES, SPOOL, Spool
from tagdrift.posts.reasons import Reason
from tagdrift.privacy.backup_drafts import remove_abandoned_drafts
from tagdrift.storage import checksums
from tagdrift.storage.atomic import draft, put_in_place, remove
from tagdrift.storage.checksums import damaged, matches_digest, remove_document
from tagdrift.storage.damage import Damage, verify
from tagdrift.storage.identity import IDENTITY
from tagdrift.storage.locks import lock_at
from tagdrift.storage.manifest import HYDRATE, PRUNED, Manifest
from tagdrift.storage.store import ArtifactStore, Writer
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)

_UNREAD = "0"  # no file's fingerprint, and a live source's before its first save


def heal(workspace: Workspace, everything: bool = False) -> None:
    """Comes before any writing. Reads the files that have changed, or else `everything`."""
    _upgrade(workspace)
    remove_abandoned_drafts(workspace)
    if lost := _repair_unasked(workspace, everything):
        raise _refusal(workspace, lost)


def repair(workspace: Workspace, ledger: Path | None = None, discard: bool = False) -> None:
    """Also takes files from the backups. With `discard`, gives up those that no copy replaces."""
    from tagdrift.ledger.repair import repair_ledger

    if not workspace.exists:
        Workspace.open(workspace.root)  # which says why not
    repair_ledger(workspace, ledger, discard)
    _upgrade(workspace)
    for damage in _repair_unasked(workspace, everything=True):
        if backup := _backup_holding(workspace, damage):
            _put_back(backup / damage.path.relative_to(workspace.root), damage.path)
            log.info("Took %s from %s.", damage.path, backup)
        elif discard:
            _give_up(workspace, damage)
            log.warning("Gave up %s.", damage.path)
    heal(workspace)


def _put_back(copy: Path, path: Path) -> None:
    with draft(path.parent) as written:
        (shutil.copytree if copy.is_dir() else shutil.copyfile)(copy, written)
        if path.is_dir():
            remove(path)
        put_in_place(written, path)


def _twin_of(path: Path) -> Path | None:
    """An intact file beside it with the same contents."""
    same_digest = path.parent.glob(f"*-{path.name.rpartition('-')[2]}")
    return next(filter(matches_digest, same_digest), None)


def _upgrade(workspace: Workspace) -> None:
    require_sound_key(workspace)  # a damaged ledger waits for the user
    workspace.upgrade()


def _repair_unasked(workspace: Workspace, everything: bool) -> list[Damage]:
    """Returns the damage that takes a backup or the user's word."""
    _renew_documents(workspace, everything)
    lost = []
    for damage in verify(workspace, everything).damage:
        if not damage.is_manifest and (twin := _twin_of(damage.path)):
            _put_back(twin, damage.path)
        elif not _drop_if_derived(workspace, damage):
            lost.append(damage)
    if not lost:
        return []

    _recover_sources(workspace, lost)
    still_damaged = verify(workspace).damage
    return [damage for damage in lost if damage in still_damaged]


def _renew_documents(workspace: Workspace, everything: bool) -> None:
    """Repairs each from its spare, or gives it the spare and the checksum that it lacks."""
    documents = [workspace.root / IDENTITY]
    for store in workspace.stores(with_receipts=everything):
        documents += map(store.manifest_path, store.manifest_names())
    for path in documents:
        if not checksums.has_spare(path):
            with workspace.swap_lock():
                checksums.repair_document(path)


def _backup_holding(workspace: Workspace, damage: Damage) -> Path | None:
    """A data file's name tells its contents, so any backup's intact one is the same."""
    place = damage.path.relative_to(workspace.root)
    backups = [] if damage.is_manifest else map(Path, reversed(ledger_manifest(workspace).backups))
    return next((backup for backup in backups if matches_digest(backup / place)), None)


def _refusal(workspace: Workspace, lost: list[Damage]) -> DamagedFile:
    more = f" {len(lost) - 1} more are lost too." if lost[1:] else ""
    cause = f"{damaged(lost[0].path).cause} It cannot be made again.{more}"
    if backup := _backup_holding(workspace, lost[0]):
        return DamagedFile(cause, f"The backup {backup} has it. Run `tagdrift repair` to take it.")
    backups = [backup for backup in ledger_manifest(workspace).backups if Path(backup).exists()]
    way_back = f"Restore the backup {backups[-1]}" if backups else "Copy it back from a backup"
    return DamagedFile(cause, f"{way_back}, or give it up with `tagdrift repair --discard`.")


def _drop_if_derived(workspace: Workspace, damage: Damage) -> bool:
    """Removes the file, so that its result is stale. False if it may be the only copy."""
    store, path = damage.store, damage.path
    if not _is_derived(workspace, damage):
        return False
    log.warning("%s It will be made again.", damaged(path).cause)
    # These stay, so that the week is refused until it is rebuilt, and not silently left out.
    rebuilt_by_a_run = {FILTER.name}
    with suppress(DamagedFile):
        if pin := saved_pin(workspace):
            rebuilt_by_a_run |= {index_name(pin.fingerprint), ranker_name(pin.fingerprint)}
    with workspace.swap_lock():
        for name in _manifests_naming(damage).keys() - rebuilt_by_a_run:
            remove_document(store.manifest_path(name))
        (remove_document if damage.is_manifest else remove)(path)
    return True


def _manifests_naming(damage: Damage) -> dict[str, Manifest]:
    naming = {}
    for name in damage.store.manifest_names():
        with suppress(DamagedFile):
            manifest = damage.store.read(name, Manifest)
            if manifest and damage.path.name in manifest.files.values():
                naming[name] = manifest
    return naming


def _is_derived(workspace: Workspace, damage: Damage) -> bool:
    room = damage.path.relative_to(workspace.root).parts[0]
    if room == "models":  # a neural one may have taken hours, and its weeks may be gone
        naming = _manifests_naming(damage)
        is_cheap = any(manifest.on_erase == "refit" for manifest in naming.values())
        return is_cheap or CHECKPOINT in (*naming, damage.path.stem)
    if room == "weeks":  # a pruned week keeps only what it can no longer give
        return not (damage.store.manifest_path(PRUNED).exists() or damage.path.stem == PRUNED)
    return room in ("encoders", "studies")


def _recover_sources(workspace: Workspace, lost: list[Damage]) -> None:
    """A source's manifest from its rows, and its rows from its file, as far as they go."""
    from tagdrift.pipeline.intake.hydrate import read_back

    rows: dict[str, list[str]] = defaultdict(list)
    with workspace.lock("sources"):
        for damage in lost:
            if damage.store.owner == HYDRATE and damage.is_manifest:
                _adopt_rows(workspace, damage.store)
            elif damage.store.owner == HYDRATE:
                rows[damage.store.folder.name].append(damage.path.name)
        for key, files in rows.items():
            read_back(workspace, key, files)


def _give_up(workspace: Workspace, damage: Damage) -> None:
    """Goes on without a file. Lost rows are counted, and their source is read again."""
    store, writer = damage.store, Writer(damage.store)
    with workspace.lock("sources"), lock_at(store.writer_lock), workspace.swap_lock():
        if damage.is_manifest:
            writer.retract(damage.path.stem)
        for name, manifest in _manifests_naming(damage).items():
            if name == HYDRATE and (rows := store.read(HYDRATE, Hydrated)):
                writer.publish(HYDRATE, _without(rows, damage.path.name))
            elif name == SPOOL and (spool := store.read(SPOOL, Spool)):
                from tagdrift.platforms.spool import without_part

                writer.publish(SPOOL, without_part(writer, spool, damage.path.name))
            elif name == PRUNED:  # the week stays pruned
                store.amend(name, manifest, files={})
            else:
                remove_document(store.manifest_path(name))
        remove(damage.path)


def _adopt_rows(workspace: Workspace, store: ArtifactStore) -> None:
    """The counts of dropped rows come back only if the file is still there to be read."""
    import polars as pl

    paths = sorted(store.folder.glob("*.parquet"), key=lambda path: path.stat().st_mtime)
    if not all(matches_digest(path) and not path.name.startswith("ids-") for path in paths):
        return
    newest = dict(sorted({Week(path.name.rpartition("-")[0]): path for path in paths}.items()))
    ids = (pl.read_parquet(rows.read_bytes(), columns=["id"]) for rows in newest.values())
    kept = dict(zip(newest, map(len, ids), strict=True))
    source, path = _origin(workspace, store.folder)
    manifest = Hydrated(
        fingerprint=_UNREAD,
        files={str(week): rows.name for week, rows in newest.items()},
        weeks=list(newest),
        source=source,
        path=path,
        rows_read=0,
        retained=sum(kept.values()),
        kept=kept,
        dropped={},
        dropped_undated={},
        first_bad_lines={},
    )
    Writer(store).publish(HYDRATE, manifest)
    log.warning("%s was lost, and is made again from its rows.", store.manifest_path(HYDRATE))


def _origin(workspace: Workspace, folder: Path) -> tuple[str, str]:
    for source in LIVE_SOURCES:
        if folder.name == digest(source):
            return source, source
    for file in source_files(workspace, all_sources(workspace)):
        if file.key == folder.name:
            return file.source, workspace.portable(file.path)
    return workspace.portable(folder), workspace.portable(folder)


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
