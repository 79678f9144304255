"""workspace.json: a workspace's format, its id, and the key of its ledger."""

import secrets
import uuid
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from tagdrift.errors import DamagedFile, DamagedLedger, WorkspaceError
from tagdrift.storage import checksums

FORMAT = 2

IDENTITY = "workspace.json"
BACKUP_MARK = "backup.json"  # in place of it, so that no command builds in a backup


class Identity(BaseModel, frozen=True):
    format: int
    id: str  # tells its runs from other workspaces' on a shared MLflow server
    key: str = Field(repr=False)  # of the hashes that stand for erased and pruned posts; never sent

    @classmethod
    def new(cls) -> "Identity":
        """In format 1 until it has a ledger, so that a kill in between leaves a sound workspace."""
        return cls(format=1, id=uuid.uuid4().hex, key=secrets.token_hex(16))

    def is_of(self, other: "Identity") -> bool:
        """Whether the two are one workspace, in whatever format."""
        return (self.id, self.key) == (other.id, other.key)


def read_identity(path: Path) -> Identity:
    with suppress(OSError, ValidationError):  # before the checksum, which a later format may change
        if (written := Identity.model_validate_json(path.read_bytes()).format) > FORMAT:
            raise WorkspaceError(
                f"{path} says format {written}, and this release reads up to {FORMAT}.",
                "Upgrade tagdrift. If no later release wrote it, run `tagdrift repair`.",
            )
    try:
        return Identity.model_validate_json(checksums.read_document(path) or b"")
    except (DamagedFile, ValidationError):
        cause = f"{checksums.damaged(path).cause} It holds the ledger's key."
        raise unsound_ledger(cause) from None


def unsound_ledger(cause: str) -> DamagedLedger:
    return DamagedLedger(
        f"{cause} Erased posts could come back, so nothing is built or served.",
        "Run `tagdrift repair`, which needs no backup.",
    )
