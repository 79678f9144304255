"""The collector's manifests. Imports no data library."""

from datetime import datetime

from tagdrift.storage.manifest import Parts


class Spool(Parts, frozen=True):
    """What the collector has saved and no run has merged yet, and where it is in the stream."""

    saves: int = 0
    stream: str | None = None
    cursor: int | None = None
    heard_at: datetime | None = None


SPOOL = "spool"
REMOVALS = "removals"
