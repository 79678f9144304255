"""The spools' manifests. Imports no data library."""

from datetime import datetime

from tagdrift.storage.manifest import Parts


class Spool(Parts, frozen=True):
    """Live posts that no run has merged yet, and where the collector is in its stream."""

    saves: int = 0
    merged: int = 0  # the last save that a run has taken
    stream: str | None = None
    cursor: int | None = None
    heard_at: datetime | None = None


SPOOL = "spool"
REMOVALS = "removals"
