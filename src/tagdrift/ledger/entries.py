"""The ledger: keyed hashes of what is erased or hidden, and the erasures that are not finished.

Its lock is held only to write it, so an entry never waits for a build. Copies of it lie beside and
inside each backup.
"""

import hashlib
import io
import json
import logging
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import polars as pl

from tagdrift.digests import digest
from tagdrift.errors import DamagedFile, WorkspaceError
from tagdrift.ledger.manifest import LedgerManifest, Request, ledger_manifest
from tagdrift.ledger.tombstones import Tombstones
from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import POST, first_reason
from tagdrift.storage.atomic import draft, put_in_place
from tagdrift.storage.identity import BACKUP_MARK, Identity, read_identity
from tagdrift.storage.manifest import LEDGER
from tagdrift.storage.store import Writer, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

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

# Of the whole file as it is with zeros in this place, so it is checked before it is parsed.
_CHECKSUM = re.compile(rb"sha256:[0-9a-f]{64}")
_BLANK = b"sha256:" + b"0" * 64


@dataclass(frozen=True, eq=False)
class LedgerCopy:
    entries: pl.DataFrame
    backups: list[str]
    key_digest: str | None = None  # this and the next are unknown in format 1
    workspace: str | None = None  # where the ledger itself was
    written_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = path.read_bytes()
        refusal = DamagedFile(
            f"{path} is damaged, or is not a copy of a ledger.",
            f"Name another: each backup has one beside it and one inside, ending in {_COPY}.",
        )
        if _with_checksum(stored) != stored:  # one of format 1 has none
            raise refusal
        try:
            entries, notes = pl.read_parquet(stored), pl.read_parquet_metadata(stored)
            backups = json.loads(notes.get("backups", "[]"))
            written_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            if "written_at" in notes:
                written_at = datetime.fromisoformat(notes["written_at"])
        except (ValueError, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise refusal from None
        if entries.schema != ENTRY:
            raise refusal
        return cls(entries, backups, notes.get("key_digest"), notes.get("workspace"), written_at)

    def fits(self, identity: Identity) -> bool:
        return self.key_digest in (None, digest(identity.key))

    def send_to(self, backup: Path) -> bool:
        """Whether either of the backup's copies could be written."""
        is_sent = False
        for target in copies_of(backup):
            try:
                self._with_erasures_of(target)._write(target)
                is_sent = True
            except (OSError, pl.exceptions.PolarsError):
                log.debug("A copy of the ledger could not be written.", exc_info=True)
        return is_sent

    def _with_erasures_of(self, path: Path) -> Self:
        """Another workspace restored from the same backup may have erased other posts."""
        try:
            theirs = self.read(path).entries.filter(IS_ERASED)
        except (FileNotFoundError, DamagedFile):
            return self
        others = theirs.join(self.entries.filter(IS_ERASED), on="hash", how="anti")
        return replace(self, entries=pl.concat([self.entries, others]))

    def _write(self, target: Path) -> None:
        notes = {
            "backups": json.dumps(self.backups),
            "key_digest": str(self.key_digest),
            "workspace": str(self.workspace),
            "written_at": self.written_at.isoformat(),
            "checksum": _BLANK.decode(),
        }
        self.entries.write_parquet(file := io.BytesIO(), metadata=notes)
        with draft(target.parent) as path:
            path.write_bytes(_with_checksum(file.getvalue()))
            put_in_place(path, target)


def copies_of(backup: Path) -> list[Path]:
    """One beside it, for a backup that is made read-only, and one that moves with it."""
    return [backup.with_name(f"{backup.name}.{_COPY}"), backup / _COPY]


def is_backup_of(identity: Identity, backup: Path) -> bool:
    try:
        return read_identity(backup / BACKUP_MARK).is_of(identity)
    except (OSError, WorkspaceError):
        return False


def _with_checksum(file: bytes) -> bytes:
    checksum = hashlib.sha256(_CHECKSUM.sub(_BLANK, file)).hexdigest()
    return _CHECKSUM.sub(f"sha256:{checksum}".encode(), file)


@dataclass(frozen=True, eq=False)
class Ledger:
    key: str
    entries: pl.DataFrame

    @cached_property
    def erased(self) -> Tombstones:
        return self.tombstones(IS_ERASED)

    @cached_property
    def hidden(self) -> Tombstones:
        return self.tombstones(~IS_ERASED)

    @cached_property
    def excluded(self) -> Tombstones:
        return self.tombstones(pl.lit(True))

    def tombstones(self, condition: pl.Expr) -> Tombstones:
        return Tombstones.of_hashes(self.key, [self.entries.filter(condition)["hash"].to_numpy()])

    @property
    def erased_test(self) -> Callable[[pl.DataFrame], pl.Series] | None:
        """None if nothing is erased, so that a reader spares itself the work."""
        return self.erased.matches if len(self.erased) else None

    def flag_erased(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`ROW`s, with the erased ones among the dropped."""
        if not len(self.erased):
            return rows
        erased = first_reason({Reason.ERASED: self.erased.matches(rows)})
        return rows.with_columns(dropped=pl.coalesce("dropped", erased))


@retry_on_swap
def read_ledger(workspace: Workspace) -> Ledger:
    """The same object for as long as the entries are the same."""
    name = ledger_manifest(workspace).files.get("entries")
    key = workspace.identity.key if workspace.exists else ""  # a restore only merges hashes
    return _load(key, workspace.ledger().folder / name if name else None)


def pending_requests(workspace: Workspace) -> list[str]:
    return list(ledger_manifest(workspace).pending)


@dataclass
class LedgerEdit:
    entries: pl.DataFrame
    manifest: LedgerManifest  # whose dicts and lists are changed in place

    def erase(self, tombstones: Tombstones, request: str) -> None:
        known = self.entries.filter(request=request)
        if len(new := pl.DataFrame({"hash": tombstones.hashes}).join(known, on="hash", how="anti")):
            self.add(new.with_columns(request=pl.lit(request)))

    def add(self, entries: pl.DataFrame) -> None:
        joined = pl.concat([self.entries, entries], how="diagonal").cast(ENTRY)
        self.entries = joined.unique(["hash", "request"], keep="first", maintain_order=True)

    def catch_up(self, copies: Sequence[LedgerCopy], origin: str, weeks: Iterable[Week]) -> None:
        """Only adds. What they erase becomes a new request, and the newest says what is hidden."""
        request, newest = uuid.uuid4().hex, max(copies, key=lambda copy: copy.written_at)
        known = self.entries.filter(IS_ERASED)
        theirs = pl.concat(copy.entries for copy in copies).filter(IS_ERASED)
        ours = self.entries.filter(~IS_ERASED)
        if len(hidden := newest.entries.filter(~IS_ERASED).join(ours, on="hash", how="anti")):
            self.add(hidden)
            self.manifest.hidden_weeks.update(dict.fromkeys(weeks, request))
        if len(new := theirs.join(known, on="hash", how="anti")):
            self.add(new.with_columns(request=pl.lit(request)))
            self.manifest.pending[request] = Request(origin=origin)
        self.manifest.backups[:] = dict.fromkeys([*self.manifest.backups, *newest.backups])


@contextmanager
def editing_ledger(workspace: Workspace) -> Iterator[LedgerEdit]:
    """All changes are swapped in at once, and then copied to the backups."""
    ledger_manifest(workspace)  # so that damage is reported as the ledger's, and not as a store's
    with workspace.ledger().writing():
        before = read_ledger(workspace).entries
        edit = LedgerEdit(before, ledger_manifest(workspace))
        yield edit
        save_ledger(workspace, edit, has_new_entries=edit.entries is not before)


def save_ledger(workspace: Workspace, edit: LedgerEdit, has_new_entries: bool = True) -> None:
    """Hold the lock `ledger`."""
    writer, files = Writer(workspace.ledger()), edit.manifest.files
    if has_new_entries:
        roles = "entries", "spare"
        files = {role: writer.add(f"{role}.parquet", edit.entries.write_parquet) for role in roles}
    changes = {"files": files, "fingerprint": digest(files)}
    writer.publish(LEDGER, edit.manifest.model_copy(update=changes))
    if has_new_entries:
        copy_to_backups(workspace)


def ledger_copy(workspace: Workspace) -> LedgerCopy:
    ledger, backups = read_ledger(workspace), ledger_manifest(workspace).backups
    written = workspace.ledger().manifest_path(LEDGER).stat().st_mtime
    origin = digest(ledger.key), str(workspace.root), datetime.fromtimestamp(written, UTC)
    return LedgerCopy(ledger.entries, backups, *origin)


def copy_to_backups(workspace: Workspace) -> list[str]:
    """Returns the backups that could not be reached."""
    with workspace.lock("ledger"):
        backups = ledger_manifest(workspace).backups
        if not (backups and workspace.exists):
            return backups
        identity, copy = workspace.identity, ledger_copy(workspace)
        return [
            backup
            for backup in backups
            if not (is_backup_of(identity, Path(backup)) and copy.send_to(Path(backup)))
        ]


@lru_cache(maxsize=2)
def _load(key: str, path: Path | None) -> Ledger:
    return Ledger(key, pl.read_parquet(path.read_bytes()) if path else ENTRY.to_frame())
