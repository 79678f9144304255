"""The ledger: keyed hashes of what is erased or hidden, and the erasures that are not finished.

Its lock is held only to write it, so an entry never waits for a build.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import polars as pl

from tagdrift.digests import digest
from tagdrift.errors import WorkspaceError
from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import POST
from tagdrift.storage.atomic import draft, put_in_place
from tagdrift.storage.manifests import LEDGER, Entries, Request
from tagdrift.storage.marks import Marks
from tagdrift.storage.shelf import despite_swaps
from tagdrift.storage.workspace import BACKUP_MARK, Identity, Workspace, read_identity

log = logging.getLogger(__name__)

ENTRY = pl.Schema(
    {
        "hash": pl.UInt64(),
        "request": pl.String(),  # that erased it; null if it is only hidden
        "since": POST["created_at"],  # this and the next are null unless it is hidden
        "reason": pl.String(),
    }
)
IS_ERASED = pl.col("request").is_not_null()
_COPY = "erasures.parquet"


@dataclass(frozen=True, eq=False)
class Ledger:
    key: str
    entries: pl.DataFrame

    @cached_property
    def erased(self) -> Marks:
        return self.marks(IS_ERASED)

    @cached_property
    def hidden(self) -> Marks:
        return self.marks(~IS_ERASED)

    @cached_property
    def barred(self) -> Marks:
        return self.marks(pl.lit(True))

    def marks(self, condition: pl.Expr) -> Marks:
        return Marks.of_hashes(self.key, [self.entries.filter(condition)["hash"].to_numpy()])

    def counted_out(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`ROW`s, with the erased ones among the dropped."""
        if not len(self.erased):
            return rows
        is_erased = self.erased.name(rows) & rows["dropped"].is_null()
        erased = pl.when(is_erased).then(pl.lit(Reason.ERASED.value))
        return rows.with_columns(dropped=pl.coalesce("dropped", erased))


def read_ledger(workspace: Workspace) -> Ledger:
    """The same object for as long as the entries are the same."""

    def read() -> Ledger:
        name = workspace.entries().files.get("entries")
        key = workspace.identity.key if workspace.exists else ""  # a restore only merges hashes
        return _load(key, workspace.ledger().folder / name if name else None)

    try:
        return despite_swaps(read)
    except (FileNotFoundError, pl.exceptions.PolarsError):
        raise WorkspaceError(
            f"The ledger in {workspace.ledger().folder} is damaged, so nothing can be kept out.",
            "Restore a backup: the copy of the ledger beside it is current.",
        ) from None


def pending_requests(workspace: Workspace) -> list[str]:
    return list(workspace.entries().pending)


@dataclass
class Edit:
    entries: pl.DataFrame
    manifest: Entries  # whose dicts and lists are changed in place

    def erase(self, marks: Marks, request: str) -> None:
        known = self.entries.filter(request=request)
        if len(new := pl.DataFrame({"hash": marks.hashes}).join(known, on="hash", how="anti")):
            self.add(new.with_columns(request=pl.lit(request)))

    def add(self, entries: pl.DataFrame) -> None:
        joined = pl.concat([self.entries, entries], how="diagonal").cast(ENTRY)
        self.entries = joined.unique(["hash", "request"], keep="first", maintain_order=True)


@contextmanager
def editing_ledger(workspace: Workspace) -> Iterator[Edit]:
    """All changes are swapped in at once, and then copied to the backups."""
    with workspace.ledger().writing() as writer:
        before = read_ledger(workspace).entries
        edit = Edit(before, workspace.entries())
        yield edit
        files = edit.manifest.files
        if edit.entries is not before:
            files = {"entries": writer.add("entries.parquet", edit.entries.write_parquet)}
        changes = {"files": files, "fingerprint": digest(files)}
        writer.publish(LEDGER, edit.manifest.model_copy(update=changes))
        if edit.entries is not before:
            copy_to_backups(workspace)


def copy_to_backups(workspace: Workspace) -> list[str]:
    """Returns the backups that could not be reached."""
    with workspace.ledger().writing():
        entries, backups = read_ledger(workspace).entries, workspace.entries().backups
        ours = (
            backup
            for backup in backups
            if workspace.exists and _is_backup_of(workspace.identity, Path(backup))
        )
        reached = {backup for backup in ours if _copy(entries, backups, Path(backup))}
        return [backup for backup in backups if backup not in reached]


def merge_copies(backup: Path, workspace: Workspace, request: str) -> None:
    """Brings a restored ledger level with its copies. What it lacked is a new `request`."""
    # If it was renamed, later entries went to whichever backups are at the places that it knew.
    identity = read_identity(backup / BACKUP_MARK)
    known_places = map(Path, workspace.entries().backups)
    places = {backup, *(place for place in known_places if _is_backup_of(identity, place))}
    found_copies = (path for place in places for path in ledger_copies(place) if path.exists())
    copies = sorted(found_copies, key=lambda path: path.stat().st_mtime)
    if not copies:
        return
    with editing_ledger(workspace) as edit:
        found = [_read(path) for path in copies]
        known = edit.entries.filter(IS_ERASED)
        new = pl.concat(found).filter(IS_ERASED).join(known, on="hash", how="anti")
        if not (hidden := found[-1].filter(~IS_ERASED)).equals(edit.entries.filter(~IS_ERASED)):
            edit.entries = pl.concat([known, hidden])
            edit.manifest.hidden_weeks.update(dict.fromkeys(workspace.weeks(), request))
        if len(new):
            edit.add(new.with_columns(request=pl.lit(request)))
            edit.manifest.pending[request] = Request(origin="restore")
        with copies[-1].open("rb") as file:
            others = json.loads(pl.read_parquet_metadata(file)["backups"])
        edit.manifest.backups[:] = dict.fromkeys([*others, str(backup)])


def ledger_copies(backup: Path) -> list[Path]:
    """One beside it, for a backup that is made read-only, and one that moves with it."""
    return [backup.with_name(f"{backup.name}.{_COPY}"), backup / _COPY]


def _is_backup_of(identity: Identity, backup: Path) -> bool:
    try:
        return read_identity(backup / BACKUP_MARK) == identity
    except (OSError, WorkspaceError):
        return False


def _copy(entries: pl.DataFrame, backups: list[str], backup: Path) -> bool:
    is_copied, erased = False, entries.filter(IS_ERASED)
    for target in ledger_copies(backup):
        try:
            # Another workspace restored from this backup may have erased other posts.
            theirs = _read(target).filter(IS_ERASED) if target.exists() else entries.clear()
            merged = pl.concat([entries, theirs.join(erased, on="hash", how="anti")])
            with draft(target.parent) as path:
                merged.write_parquet(path, metadata={"backups": json.dumps(backups)})
                put_in_place(path, target)
            is_copied = True
        except (OSError, pl.exceptions.PolarsError):
            log.debug("A copy of the ledger could not be written.", exc_info=True)
    return is_copied


@lru_cache(maxsize=2)
def _load(key: str, path: Path | None) -> Ledger:
    return Ledger(key, _read(path) if path else ENTRY.to_frame())


def _read(path: Path) -> pl.DataFrame:
    with path.open("rb") as file:
        return pl.read_parquet(file)
