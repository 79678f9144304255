"""Damaged files: what can be derived is made again, and nothing is given up unasked."""

import logging
import shutil
from pathlib import Path

from tagdrift.errors import DamagedFile
from tagdrift.ledger.manifest import ledger_manifest, require_sound_key
from tagdrift.operations.repair.derived import drop_if_derived
from tagdrift.privacy.backup_drafts import remove_abandoned_drafts
from tagdrift.storage.atomic import draft, put_in_place, remove
from tagdrift.storage.checksums import damaged, has_spare, matches_digest, repair_document
from tagdrift.storage.damage import Damage, verify
from tagdrift.storage.identity import IDENTITY
from tagdrift.storage.workspace import Workspace

log = logging.getLogger(__name__)


def heal(workspace: Workspace, everything: bool = False) -> None:
    """Comes before any writing. Reads the files that have changed, or else `everything`."""
    _upgrade(workspace)
    remove_abandoned_drafts(workspace)
    if lost := _repair_unasked(workspace, everything):
        raise _refusal(workspace, lost)


def repair(workspace: Workspace, ledger: Path | None = None, discard: bool = False) -> None:
    """Also takes files from the backups. With `discard`, gives up those that no copy replaces."""
    from tagdrift.ledger.repair import repair_ledger
    from tagdrift.operations.repair.records import give_up

    if not workspace.exists:
        Workspace.open(workspace.root)  # which says why not
    repair_ledger(workspace, ledger, discard)
    _upgrade(workspace)
    for damage in _repair_unasked(workspace, everything=True):
        if backup := _backup_holding(workspace, damage):
            put_back(backup / damage.path.relative_to(workspace.root), damage.path)
            log.info("Took %s from %s.", damage.path, backup)
        elif discard:
            give_up(workspace, damage)
            log.warning("Gave up %s.", damage.path)
    heal(workspace)


def put_back(copy: Path, path: Path) -> None:
    with draft(path.parent) as written:
        (shutil.copytree if copy.is_dir() else shutil.copyfile)(copy, written)
        if path.is_dir():
            remove(path)
        put_in_place(written, path)


def twin_of(path: Path) -> Path | None:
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
        if not damage.is_manifest and (twin := twin_of(damage.path)):
            put_back(twin, damage.path)
        elif not drop_if_derived(workspace, damage):
            lost.append(damage)
    if not lost:
        return []
    from tagdrift.operations.repair.records import recover_sources

    recover_sources(workspace, lost)
    still_damaged = verify(workspace).damage
    return [damage for damage in lost if damage in still_damaged]


def _renew_documents(workspace: Workspace, everything: bool) -> None:
    """Repairs each from its spare, or gives it the spare and the checksum that it lacks."""
    documents = [workspace.root / IDENTITY]
    for store in [*workspace.stores(), *[workspace.receipts()] * everything]:
        documents += map(store.manifest_path, store.manifest_names())
    for path in documents:
        if not has_spare(path):
            with workspace.swap_lock():
                repair_document(path)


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
