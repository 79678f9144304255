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
from tagdrift.storage.workspace import IDENTITY, INBOX, SETTINGS, Workspace, read_identity

# In place of the workspace's identity, so that no command builds in a backup by mistake.
_MARK = "backup.json"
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
            shutil.copytree(workspace.root / INBOX, copy / INBOX)
        shutil.copy2(workspace.root / SETTINGS, copy)
        shutil.copy2(workspace.root / IDENTITY, copy / _MARK)
        put_in_place(copy, target)


def restore(backup: Path, workspace: Workspace) -> Workspace:
    """Checks every file against its digest, and overwrites no workspace that holds posts."""
    backup = backup.expanduser().resolve()
    if not (backup / _MARK).is_file():
        raise UsageError(f"{backup} is not a backup.", "Name a folder made by `tagdrift backup`.")
    has_posts = workspace.source_keys() or workspace.collected().data_files()
    if workspace.exists and (has_posts or is_up(workspace)):
        raise WorkspaceError(
            f"{workspace.root} holds posts or is in use, and a restore would overwrite it.",
            "Stop `tagdrift up` and move that folder aside, or name another with --workspace.",
        )
    identity = read_identity(backup / _MARK)
    for shelf in Workspace.at(backup).shelves():
        if damaged := shelf.damaged_files():
            raise WorkspaceError(f"{damaged[0]} is missing or damaged.", "Use another backup.")

    for path in (workspace.root / IDENTITY, *map(workspace.state, _STORES)):
        remove(path)
    shutil.copytree(backup, workspace.root, dirs_exist_ok=True, ignore=lambda *_: [_MARK])
    write_text(workspace.root / IDENTITY, identity.model_dump_json())  # only now does it open
    restored = Workspace.open(workspace.root)
    refresh_catalog(restored)
    return restored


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
