"""The ledger's manifest. It imports no data library, as every command checks it."""

from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field

from tagdrift.digests import digest
from tagdrift.errors import DamagedFile, DamagedLedger, WorkspaceError
from tagdrift.storage.identity import BACKUP_MARK, IDENTITY, read_identity, unsound_ledger
from tagdrift.storage.manifest import LEDGER, Counts, Manifest
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


class CutRows(Manifest, frozen=True):
    """What a source notes, so that an erasure finds a post stored under the start of its id."""

    cut_rows: tuple[int, ...] = ()  # keyed hashes of the rows that `MAY_BE_CUT`
    longest_id: int = 0  # beside them


class Request(BaseModel, frozen=True):
    """An erasure that is not finished, and what it has found so far."""

    origin: str
    queued_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    allow_costly: bool = False  # whether neural models may be deleted
    lazily: bool = False  # whether weeks that are not served may be left without shards
    weeks: list[Week] = []
    posts: int = 0
    stores: Counts = {}
    vectors: int = 0  # that those weeks had before
    source_files: list[str] = []
    removed: list[str] = []


class LedgerManifest(Manifest, frozen=True):
    """The ledger. Its `entries` are the keyed hashes, and its `spare` is a copy of them."""

    fingerprint: str = ""
    key_digest: str | None = None  # of the key that made them
    pending: dict[str, Request] = {}
    incomplete: dict[str, Request] = {}
    hidden_weeks: dict[Week, str] = {}  # changes whenever a post of the week is hidden or shown
    backups: list[str] = []


def ledger_manifest(workspace: Workspace) -> LedgerManifest:
    """Refuses a ledger, or a key, that is not sound."""
    store, identity = workspace.ledger(), workspace.identity if workspace.exists else None
    try:
        manifest = store.read(LEDGER, LedgerManifest)
        if manifest and manifest.files:
            store.path(manifest, "entries")
    except DamagedFile as error:
        raise unsound_ledger(error.cause) from None
    if identity and not manifest and (identity.format > 1 or workspace.receipts().folder.exists()):
        raise unsound_ledger(f"{store.manifest_path(LEDGER)} is missing.")
    if identity and manifest and manifest.key_digest not in (None, digest(identity.key)):
        raise unsound_ledger(f"{workspace.root / IDENTITY} has another key than the ledger.")
    return manifest or LedgerManifest()


def require_sound_key(workspace: Workspace) -> None:
    """Format 1 has no checksum to vouch for its key, but its backups may."""
    manifest, ours = ledger_manifest(workspace), workspace.identity
    for backup in map(Path, [] if manifest.key_digest else manifest.backups):
        try:
            theirs = read_identity(mark := backup / BACKUP_MARK)
        except (OSError, WorkspaceError):
            continue
        if theirs.id == ours.id and not theirs.is_of(ours):
            raise DamagedLedger(
                f"{workspace.root / IDENTITY} has another key than the backup {backup}.",
                f"One of them is damaged. If it is the workspace, copy {mark} over that file.",
            )
