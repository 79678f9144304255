"""Copying a workspace while it is in use, and making a workspace of such a copy."""

import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from tagdrift.errors import UsageError, WorkspaceError
from tagdrift.storage.atomic import draft, put_in_place, remove, write_text
from tagdrift.storage.catalog import refresh_catalog
from tagdrift.storage.manifests import Manifest
from tagdrift.storage.servers import is_up
from tagdrift.storage.shelf import Shelf, despite_swaps
from tagdrift.storage.workspace import (
    BACKUP_MARK,
    IDENTITY,
    INBOX,
    SETTINGS,
    Workspace,
    read_identity,
)

_STORES = ("prefect", "mlflow")


def back_up(workspace: Workspace, target: Path) -> None:
    """Each shelf is copied in one state. Shelves copied at different moments are merely stale."""
    target = target.expanduser().resolve()
    if target.exists() or target.is_relative_to(workspace.root):
        raise UsageError(
            f"{target} exists already, or is inside the workspace.", "Name a new folder outside it."
        )
    with draft(target.parent) as copy:
        copy.mkdir(mode=0o700)
        with workspace.lock("sources"):  # or a prune could fall between a week and its rows
            for shelf in workspace.shelves():
                place = copy / shelf.folder.relative_to(workspace.root)
                despite_swaps(partial(_copy_shelf, shelf, place))
        for name in _STORES:
            _copy_store(workspace.state(name), copy / "state" / name)
        if (workspace.root / INBOX).is_dir():
            shutil.copytree(workspace.root / INBOX, copy / INBOX, symlinks=True)
        shutil.copy2(workspace.root / SETTINGS, copy)
        shutil.copy2(workspace.root / IDENTITY, copy / BACKUP_MARK)
        if damaged := _first_damaged(copy):
            raise WorkspaceError(
                f"{workspace.root / damaged} is damaged, so a backup could not be restored.",
                "If it is under weeks/, delete it and run again; else take it from a backup.",
            )
        put_in_place(copy, target)


def restore(backup: Path, workspace: Workspace) -> Workspace:
    """Checks every file against its digest, and overwrites no workspace that holds posts."""
    backup = backup.expanduser().resolve()
    if not (backup / BACKUP_MARK).is_file():
        raise UsageError(f"{backup} is not a backup.", "Name a folder made by `tagdrift backup`.")
    _require_room(workspace, backup)
    identity = read_identity(backup / BACKUP_MARK)
    if damaged := _first_damaged(backup):
        raise WorkspaceError(f"{backup / damaged} is missing or damaged.", "Use another backup.")

    for path in (workspace.root / IDENTITY, *map(workspace.state, _STORES)):
        remove(path)
    shutil.copytree(
        backup, workspace.root, symlinks=True, dirs_exist_ok=True, ignore=lambda *_: [BACKUP_MARK]
    )
    write_text(workspace.root / IDENTITY, identity.model_dump_json())  # only now does it open
    restored = Workspace.open(workspace.root)
    refresh_catalog(restored)
    return restored


def _require_room(workspace: Workspace, backup: Path) -> None:
    """A restore replaces settings and an empty workspace's history of runs, and nothing else."""
    root = workspace.root
    has_data = any(shelf.data_files() for shelf in workspace.shelves()) or workspace.foreign_entry()
    inbox = (path.relative_to(backup) for path in (backup / INBOX).rglob("*") if path.is_file())
    if has_data or root.is_relative_to(backup) or any((root / path).exists() for path in inbox):
        raise WorkspaceError(
            f"{root} holds data, and a restore would overwrite it.",
            "Move that folder aside, or name a new one with --workspace.",
        )
    if workspace.exists and is_up(workspace):
        raise WorkspaceError(f"`tagdrift up` is running on {root}.", "Stop it first.")


def _first_damaged(backup: Path) -> Path | None:
    files = (path for shelf in Workspace.at(backup).shelves() for path in shelf.damaged_files())
    return next((path.relative_to(backup) for path in files), None)


def _copy_shelf(shelf: Shelf, target: Path) -> None:
    remove(target)
    target.mkdir(parents=True)
    manifests = shelf.read_all(Manifest)
    for name in {name for manifest in manifests.values() for name in manifest.files.values()}:
        copy = shutil.copytree if (shelf.folder / name).is_dir() else shutil.copy2
        copy(shelf.folder / name, target / name)
    for name, manifest in manifests.items():
        (target / f"{name}.json").write_text(manifest.model_dump_json(indent=1), encoding="utf-8")


def _copy_store(store: Path, target: Path) -> None:
    """The history of runs. A database that is being written is copied through SQLite."""
    if not store.exists():
        return
    shutil.copytree(store, target, ignore=shutil.ignore_patterns("*.db", "*.db-*"))
    for path in store.glob("*.db"):
        with (
            closing(sqlite3.connect(path)) as live,
            closing(sqlite3.connect(target / path.name)) as copy,
        ):
            live.backup(copy)
