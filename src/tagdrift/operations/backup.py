"""Copying a workspace while it is in use, and restoring it without what has been erased since."""

import shutil
import sqlite3
import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tagdrift.errors import DamagedFile, DamagedLedger, TagdriftError, UsageError, WorkspaceError
from tagdrift.ledger.entries import (
    IS_ERASED,
    Ledger,
    LedgerCopy,
    copies_of,
    copy_to_backups,
    editing_ledger,
    is_backup_of,
    ledger_copy,
    read_ledger,
)
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.pipeline.intake.files import unread_files
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.views import refresh_catalog
from tagdrift.privacy.backup_drafts import backup_draft, remove_abandoned_drafts
from tagdrift.privacy.inbox import inbox_files_with_erased
from tagdrift.storage.atomic import put_in_place, remove
from tagdrift.storage.checksums import damaged, remove_document, write_document
from tagdrift.storage.damage import verify
from tagdrift.storage.identity import BACKUP_MARK, IDENTITY, Identity, read_identity
from tagdrift.storage.manifest import LEDGER, Manifest
from tagdrift.storage.store import ArtifactStore, retry_on_swap
from tagdrift.storage.workspace import INBOX, RESTORING, SETTINGS, STORE_FOLDERS, Workspace
from tagdrift.tracking.servers import is_up

_SERVER_STORES = ("prefect", "mlflow")


@dataclass(frozen=True)
class Restored:
    workspace: Workspace
    erasures_until: datetime  # what was erased after this has come back
    left_out: list[Path]  # the inbox's files that hold erased posts


def back_up(workspace: Workspace, target: Path) -> list[Path]:
    """Each store is copied in one state. Stores copied at different moments are merely stale.

    Returns the inbox's files that were left out, as they hold erased posts.
    """
    target = target.expanduser().resolve()
    if target.exists() or target.is_relative_to(workspace.root):
        raise UsageError(
            f"{target} exists already, or is inside the workspace.", "Name a new folder outside it."
        )
    with editing_ledger(workspace) as edit:
        edit.manifest.backups[:] = dict.fromkeys([*edit.manifest.backups, str(target)])
    remove_abandoned_drafts(workspace)
    with backup_draft(target) as copy:
        with workspace.lock("sources"):  # or a prune could fall between a week and its rows
            if unread_files(WorkspaceState(workspace), [INBOX]):
                hydrate_sources(workspace)  # so that a file can be left out, now or by a restore
            left_out = inbox_files_with_erased(workspace, read_ledger(workspace).erased)
            for store in workspace.stores(with_receipts=True):
                _copy_artifacts(store, copy / store.folder.relative_to(workspace.root))
            if (inbox := workspace.root / INBOX).is_dir():
                _copy_tree(inbox, copy / INBOX, left_out)
        for name in _SERVER_STORES:
            _copy_run_history(workspace.state(name), copy / "state" / name)
        shutil.copy2(workspace.root / SETTINGS, copy)
        shutil.copy2(workspace.root / IDENTITY, copy / BACKUP_MARK)
        for damage in verify(Workspace.unchecked(copy), everything=True).damage:
            raise damaged(workspace.root / damage.path.relative_to(copy))
        remove(copies_of(target)[0])  # an earlier backup's
        put_in_place(copy, target)
    copy_to_backups(workspace)
    return left_out


def restore(backup: Path, workspace: Workspace) -> Restored:
    """Checks every file against its digest, and overwrites no workspace that holds posts."""
    backup, root = backup.expanduser().resolve(), workspace.root
    if not (backup / BACKUP_MARK).is_file():
        raise UsageError(f"{backup} is not a backup.", "Name a folder made by `tagdrift backup`.")
    _require_room(workspace, backup)
    source, identity = _checked(backup)
    copies = _ledger_copies(source, identity)
    copies += _original_ledger(copies, identity, root)

    root.mkdir(parents=True, exist_ok=True)
    workspace.make_private()
    (root / RESTORING).touch()  # whatever is here from now on is a restore's, and may be replaced
    remove_document(root / IDENTITY)
    for path in (*(root / name for name in STORE_FOLDERS), *map(workspace.state, _SERVER_STORES)):
        remove(path)
    _copy_tree(backup, root, [backup / BACKUP_MARK, copies_of(backup)[1], backup / INBOX])
    with editing_ledger(workspace) as edit:
        if copies:
            newest = max(copies, key=lambda copy: copy.written_at).entries.filter(~IS_ERASED)
            if not newest.equals(edit.entries.filter(~IS_ERASED)):  # some may be shown again
                edit.entries = edit.entries.filter(IS_ERASED)
                changed = dict.fromkeys(workspace.weeks(), uuid.uuid4().hex)
                edit.manifest.hidden_weeks.update(changed)
            edit.catch_up(copies, "restore", workspace.weeks())
        edit.manifest.backups[:] = dict.fromkeys([*edit.manifest.backups, str(backup)])
    left_out = inbox_files_with_erased(source, Ledger(identity.key, edit.entries).erased)
    if (backup / INBOX).is_dir():
        _copy_tree(backup / INBOX, root / INBOX, left_out)
    workspace.save_identity(identity)  # only now does it open
    (root / RESTORING).unlink()

    refresh_catalog(restored := Workspace.open(root))
    made_at = source.ledger().manifest_path(LEDGER).stat().st_mtime
    times = [datetime.fromtimestamp(made_at).astimezone(), *(copy.written_at for copy in copies)]
    return Restored(restored, max(times), left_out)


def _copy_tree(source: Path, target: Path, left_out: list[Path]) -> None:
    def ignored(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name) in unwanted]

    unwanted = set(left_out)
    shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True, ignore=ignored)


@retry_on_swap
def _copy_artifacts(store: ArtifactStore, target: Path) -> None:
    remove(target)
    target.mkdir(parents=True)
    manifests = store.read_all(Manifest)
    for name in {name for manifest in manifests.values() for name in manifest.files.values()}:
        path = store.checked(name)
        (shutil.copytree if path.is_dir() else shutil.copy2)(path, target / name)
    for name, manifest in manifests.items():
        write_document(target / f"{name}.json", manifest.model_dump_json(indent=1))


def _copy_run_history(store: Path, target: Path) -> None:
    """A database that is being written is copied through SQLite."""
    if not store.exists():
        return
    shutil.copytree(store, target, ignore=shutil.ignore_patterns("*.db", "*.db-*"))
    for path in store.glob("*.db"):
        with (
            closing(sqlite3.connect(path)) as live,
            closing(sqlite3.connect(target / path.name)) as copy,
        ):
            live.backup(copy)


def _require_room(workspace: Workspace, backup: Path) -> None:
    """A restore replaces settings and an empty workspace's history of runs, and nothing else."""
    root = workspace.root
    if (root / RESTORING).exists() and not workspace.exists:
        return
    stored = (path for name in STORE_FOLDERS for path in (root / name).rglob("*.*"))
    has_data = any(path.suffix not in (".json", ".spare") for path in stored)
    inbox = (path.relative_to(backup) for path in (backup / INBOX).rglob("*") if path.is_file())
    is_taken = workspace.foreign_entry() or any((root / path).exists() for path in inbox)
    if has_data or is_taken or root.is_relative_to(backup):
        raise WorkspaceError(
            f"{root} holds data, and a restore would overwrite it.",
            "Move that folder aside, or name a new one with --workspace.",
        )
    if workspace.exists and is_up(workspace):
        raise WorkspaceError(f"`tagdrift up` is running on {root}.", "Stop it first.")


def _checked(backup: Path) -> tuple[Workspace, Identity]:
    source = Workspace.unchecked(backup)
    faults = [damage.path for damage in verify(source, everything=True).damage]
    if not (ledger := source.ledger().manifest_path(LEDGER)).exists():
        faults.append(ledger)
    with suppress(DamagedLedger):
        if not faults:
            return source, read_identity(backup / BACKUP_MARK)
    cause = damaged(next(iter(faults), backup / BACKUP_MARK)).cause
    raise WorkspaceError(cause, "Use another backup.")


def _ledger_copies(source: Workspace, identity: Identity) -> list[LedgerCopy]:
    """If the backup was renamed, later entries went to whichever are at the places that it knew."""
    known = map(Path, ledger_manifest(source).backups)
    copies = []
    for place in {source.root, *(place for place in known if is_backup_of(identity, place))}:
        for path in copies_of(place):
            with suppress(OSError, DamagedFile):  # the others' times tell how far they reach
                copies.append(LedgerCopy.read(path))
    return [copy for copy in copies if copy.fits(identity)]


def _original_ledger(copies: list[LedgerCopy], identity: Identity, root: Path) -> list[LedgerCopy]:
    """That of the workspace which was backed up, if it is still where it was."""
    found = []
    for place in {copy.workspace for copy in copies if copy.workspace} - {str(root)}:
        with suppress(OSError, TagdriftError):
            if (original := Workspace.open(place)).identity.is_of(identity):
                found.append(ledger_copy(original))
    return found
