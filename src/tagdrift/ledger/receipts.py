"""What an erasure did. A receipt holds counts and places, and no post's id, text or author."""

import re
from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel

from tagdrift.storage.manifest import Counts, Manifest
from tagdrift.storage.store import Writer
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


class ErasureOutcome(StrEnum):
    QUEUED = "queued"
    ERASED = "erased"
    NOTHING_MATCHED = "nothing_matched"
    INCOMPLETE = "incomplete"


class Receipt(BaseModel, frozen=True):
    request: str
    origin: str
    outcome: ErasureOutcome
    queued_at: datetime
    finished_at: datetime | None = None
    posts: int = 0
    weeks: list[Week] = []  # that held them, pruned ones too
    stores: Counts = {}  # the rows, vectors and shard entries that each store lost
    encoded: int = 0  # posts that the erasure let back in, or that had no vector yet
    removed: list[str] = []  # what had been fitted on them
    kept: list[str] = []  # what still draws on them, and why
    verified: bool = False  # whether a second pass found none of them
    files_checked: int = 0
    outside_reach: list[str] = []
    to_complete: str | None = None  # the command, if it is incomplete

    @property
    def removed_kinds(self) -> list[str]:
        """Such as `linear`, `trends` and `studies`."""
        return sorted(set(map(_kind_of, self.removed)))


def _kind_of(place: str) -> str:
    """A place is a model's whole store, or one result in a store."""
    folder, store, *result = place.split("/")
    if not result:
        return store.partition("-")[0]
    return result[0].partition(".")[0] if re.fullmatch(r"\d{4}-W\d\d", store) else folder


class _StoredReceipt(Manifest, frozen=True):
    receipt: Receipt


def save_receipt(workspace: Workspace, receipt: Receipt) -> None:
    """It has no file, and one writer: so no lock, and no sweep of thousands of others."""
    stored = _StoredReceipt(fingerprint=receipt.request, receipt=receipt)
    Writer(workspace.receipts()).publish(receipt.request, stored)


def read_receipt(workspace: Workspace, request: str) -> Receipt | None:
    is_request = re.fullmatch("[0-9a-f]{32}", request)
    stored = is_request and workspace.receipts().read(request, _StoredReceipt)
    return stored.receipt if stored else None
