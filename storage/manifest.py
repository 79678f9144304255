"""What is recorded about a result, which exists once its manifest does."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from tagdrift.weeks import Week

Counts = dict[str, int]


class Manifest(BaseModel, frozen=True, extra="allow"):
    """The part that every kind has, which is all that sweeping and backup need to know."""

    fingerprint: str  # of the inputs and settings that it was made from
    files: dict[str, str] = {}  # role -> name, in the manifest's own folder
    weeks: list[Week] = []  # the weeks whose posts went into it
    on_erase: Literal["rewrite", "refit", "drop"] = "rewrite"
    built_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0
    flow_run: str | None = None


class Parts(Manifest, frozen=True):
    """A table that grows. The roles of `files` are 0, 1 and so on, oldest first."""

    fingerprint: str = ""
    rows: list[int] = []  # of each part


# The manifests that the format itself knows, as their data may have no other copy.
HYDRATE = "hydrate"
LEDGER = "ledger"
PRUNED = "pruned"
ANSWERS = "answers"
