"""Making the ledger sound again. It is swapped in whole, so it is never open in between."""

import logging
from contextlib import suppress
from pathlib import Path

from tagdrift.digests import digest
from tagdrift.errors import DamagedFile, DamagedLedger, UsageError
from tagdrift.ledger.entries import (
    ENTRY,
    LedgerCopy,
    LedgerEdit,
    copies_of,
    editing_ledger,
    ledger_copy,
    save_ledger,
)
from tagdrift.ledger.manifest import LedgerManifest, ledger_manifest
from tagdrift.storage.checksums import is_intact, repair_document
from tagdrift.storage.identity import BACKUP_MARK, IDENTITY, Identity
from tagdrift.storage.manifest import LEDGER
from tagdrift.storage.store import Writer
from tagdrift.storage.workspace import Workspace

log = logging.getLogger(__name__)

_START_OVER = (
    "With no backup, `tagdrift repair --discard` starts an empty ledger: "
    "then give every erasure again before the next run."
)


def repair_ledger(workspace: Workspace, given: Path | None, discard: bool) -> None:
    """From its spare, or from the copy that is `given`, whose erasures are added in any case."""
    with workspace.lock("ledger"):
        _repair_key(workspace, discard)
        copies = [_read_given(workspace, given)] if given else []
        with workspace.swap_lock():
            repair_document(workspace.ledger().manifest_path(LEDGER))
        try:
            ledger_manifest(workspace)
        except DamagedLedger as error:
            _rebuild(workspace, copies, discard, error.cause)
        else:
            with editing_ledger(workspace) as edit:
                if copies:
                    edit.catch_up(copies, "repair", workspace.weeks())
        workspace.ledger().sweep_if_idle()


def _repair_key(workspace: Workspace, discard: bool) -> None:
    path = workspace.root / IDENTITY
    with suppress(DamagedLedger):
        if repair_document(path) and workspace.identity:
            return
    if not discard:
        raise DamagedLedger(
            f"{path} holds the ledger's key, and neither it nor its spare can be read.",
            f"Copy {BACKUP_MARK} from any backup over it. {_START_OVER}",
        )
    # First, so that no entry is ever read with the new key. It stays closed until it is rebuilt.
    Writer(workspace.ledger()).publish(LEDGER, LedgerManifest(key_digest="lost"))
    workspace.save_identity(Identity.new())


def _read_given(workspace: Workspace, path: Path) -> LedgerCopy:
    path = path.expanduser()
    if (path / IDENTITY).exists():
        copy = ledger_copy(Workspace.open(path))
    else:
        copy = LedgerCopy.read(copies_of(path)[1] if path.is_dir() else path)
    if not copy.fits(workspace.identity):
        cause = f"{path} is the ledger of another workspace."
        raise UsageError(cause, "Name a copy of this one's.")
    return copy


def _rebuild(workspace: Workspace, copies: list[LedgerCopy], discard: bool, cause: str) -> None:
    store, key_digest = workspace.ledger(), digest(workspace.identity.key)
    manifest = None
    with suppress(DamagedFile):
        manifest = store.read(LEDGER, LedgerManifest)
    has_other_key = bool(manifest and manifest.key_digest not in (None, key_digest))
    named = [store.folder / file for file in manifest.files.values()] if manifest else []
    own = [] if has_other_key else list(filter(is_intact, named or store.folder.glob("*.parquet")))
    if not (own or copies or discard):
        raise DamagedLedger(cause, _remedy(manifest, has_other_key))
    rekeyed = (manifest or LedgerManifest()).model_copy(update={"key_digest": key_digest})
    edit = LedgerEdit(ENTRY.to_frame(), rekeyed)
    if manifest and own:
        edit.entries = LedgerCopy.read(own.pop()).entries
    if others := [*map(LedgerCopy.read, own), *copies]:
        edit.catch_up(others, "repair", workspace.weeks())
    save_ledger(workspace, edit)
    if not (manifest or edit.manifest.backups):
        log.warning(
            "The list of backups is lost. Name each with `tagdrift repair --ledger FOLDER`."
        )
    if edit.entries.is_empty() and discard:
        log.warning("The ledger is empty. Give every erasure again before the next run.")
    else:
        log.info("The ledger is sound again.")


def _remedy(manifest: LedgerManifest | None, has_other_key: bool) -> str:
    if has_other_key:
        return f"Copy {BACKUP_MARK} from any backup over {IDENTITY}. {_START_OVER}"
    backups = map(Path, manifest.backups if manifest else ())
    found = [copy for backup in backups for copy in copies_of(backup) if copy.exists()]
    newest = max(found, key=lambda copy: copy.stat().st_mtime, default="BACKUP.erasures.parquet")
    command = f"tagdrift repair --ledger {newest}"
    return f"Give it the copy beside your newest backup: `{command}`. {_START_OVER}"
