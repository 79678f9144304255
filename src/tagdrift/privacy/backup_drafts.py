"""The hidden folder that a backup is until it is whole. No erasure reaches one that a kill left."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tagdrift.errors import WorkspaceError
from tagdrift.ledger.manifest import LedgerManifest, ledger_manifest
from tagdrift.storage.atomic import DRAFTS, draft, remove
from tagdrift.storage.manifest import LEDGER
from tagdrift.storage.workspace import Workspace


@contextmanager
def backup_draft(target: Path) -> Iterator[Path]:
    with draft(target.parent) as folder:
        folder.mkdir(mode=0o700)
        with _locked(folder):
            yield folder


def remove_abandoned_drafts(workspace: Workspace) -> None:
    """Those beside this workspace's backups. The ledger, copied first, tells whose they are."""
    backups = set(ledger_manifest(workspace).backups)
    for parent in {Path(backup).parent for backup in backups}:
        for folder in parent.glob(f"{DRAFTS}/"):
            with suppress(OSError, WorkspaceError):  # under way, or another account's
                ledger = Workspace(folder, workspace.settings).ledger()
                entries = ledger.read(LEDGER, LedgerManifest)
                if entries and backups.intersection(entries.backups):
                    with _locked(folder, wait=False):
                        # Until the posts are gone, the ledger must tell whose they are.
                        for path in sorted(folder.iterdir(), key=ledger.folder.is_relative_to):
                            remove(path)
                        folder.rmdir()


@contextmanager
def _locked(folder: Path, wait: bool = True) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
