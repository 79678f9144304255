"""Copying a workspace while it is in use."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from tagdrift.errors import UsageError
from tagdrift.ledger.entries import copies_of, copy_to_backups, editing_ledger, read_ledger
from tagdrift.pipeline.intake.files import unread_files
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.privacy.backup_drafts import backup_draft, remove_abandoned_drafts
from tagdrift.privacy.inbox import inbox_files_with_erased
from tagdrift.storage.atomic import put_in_place, remove
from tagdrift.storage.checksums import damaged, write_document
from tagdrift.storage.damage import verify
from tagdrift.storage.identity import BACKUP_MARK, IDENTITY
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import ArtifactStore, retry_on_swap
from tagdrift.storage.workspace import INBOX, SETTINGS, Workspace

SERVER_STORES = ("prefect", "mlflow")


def back_up(workspace: Workspace, target: Path) -> list[Path]:
    """Each store is copied in one state. Shelves copied at different moments are merely stale.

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
            for store in [*workspace.stores(), workspace.receipts()]:
                place = copy / store.folder.relative_to(workspace.root)
                _copy_artifacts(store, place)
            if (inbox := workspace.root / INBOX).is_dir():
                copy_tree(inbox, copy / INBOX, left_out)
        for name in SERVER_STORES:
            _copy_run_history(workspace.state(name), copy / "state" / name)
        shutil.copy2(workspace.root / SETTINGS, copy)
        shutil.copy2(workspace.root / IDENTITY, copy / BACKUP_MARK)
        for damage in verify(Workspace.unchecked(copy), everything=True).damage:
            raise damaged(workspace.root / damage.path.relative_to(copy))
        remove(copies_of(target)[0])  # an earlier backup's
        put_in_place(copy, target)
    copy_to_backups(workspace)
    return left_out


def copy_tree(source: Path, target: Path, left_out: list[Path]) -> None:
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
