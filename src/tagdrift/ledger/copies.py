"""The copies of the ledger that lie beside and inside each backup."""

import hashlib
import io
import json
import logging
import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import polars as pl

from tagdrift.digests import digest
from tagdrift.errors import DamagedFile, WorkspaceError
from tagdrift.posts.schema import POST
from tagdrift.storage.atomic import draft, put_in_place
from tagdrift.storage.identity import BACKUP_MARK, Identity, read_identity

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
