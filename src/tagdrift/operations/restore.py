"""Making a workspace of a backup, without what has been erased since."""

import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tagdrift.errors import DamagedFile, DamagedLedger, TagdriftError, UsageError, WorkspaceError
from tagdrift.ledger.entries import (
    IS_ERASED,
    Ledger,
    LedgerCopy,
    copies_of,
    editing_ledger,
    is_backup_of,
    ledger_copy,
)
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.operations.backup import SERVER_STORES, copy_tree
from tagdrift.pipeline.views import refresh_catalog
from tagdrift.privacy.inbox import inbox_files_with_erased
from tagdrift.storage.atomic import remove
from tagdrift.storage.checksums import damaged, remove_document
from tagdrift.storage.damage import verify
from tagdrift.storage.identity import BACKUP_MARK, IDENTITY, Identity, read_identity
from tagdrift.storage.manifest import LEDGER
from tagdrift.storage.workspace import INBOX, RESTORING, STORE_FOLDERS, Workspace
from tagdrift.tracking.servers import is_up


@dataclass(frozen=True)
class Restored:
    workspace: Workspace
    erasures_until: datetime  # what was erased after this has come back
    left_out: list[Path]  # the inbox's files that hold erased posts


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
    for path in (*(root / name for name in STORE_FOLDERS), *map(workspace.state, SERVER_STORES)):
        remove(path)
    copy_tree(backup, root, [backup / BACKUP_MARK, copies_of(backup)[1], backup / INBOX])
    with editing_ledger(workspace) as edit:
        if copies:
            newest = max(copies, key=lambda copy: copy.written_at).entries.filter(~IS_ERASED)
            if not newest.equals(edit.entries.filter(~IS_ERASED)):  # some may be shown again
                edit.entries = edit.entries.filter(IS_ERASED)
                edit.manifest.hidden_weeks.update(
                    dict.fromkeys(workspace.weeks(), uuid.uuid4().hex)
                )
            edit.catch_up(copies, "restore", workspace.weeks())
        edit.manifest.backups[:] = dict.fromkeys([*edit.manifest.backups, str(backup)])
    left_out = inbox_files_with_erased(source, Ledger(identity.key, edit.entries).erased)
    if (backup / INBOX).is_dir():
        copy_tree(backup / INBOX, root / INBOX, left_out)
    workspace.save_identity(identity)  # only now does it open
    (root / RESTORING).unlink()

    refresh_catalog(restored := Workspace.open(root))
    made_at = source.ledger().manifest_path(LEDGER).stat().st_mtime
    times = [datetime.fromtimestamp(made_at).astimezone(), *(copy.written_at for copy in copies)]
    return Restored(restored, max(times), left_out)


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
