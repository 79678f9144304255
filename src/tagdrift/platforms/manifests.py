"""The spools' manifests. Imports no data library."""

from datetime import datetime

from tagdrift.digests import digest
from tagdrift.storage.manifest import HYDRATE, Manifest, Parts
from tagdrift.storage.workspace import Workspace

# The sources that have a spool in place of files: `tagdrift collect` feeds one, and apps the other.
COLLECTOR, POSTED = "bluesky:jetstream", "api:posts"
LIVE_SOURCES = {COLLECTOR: Workspace.collected, POSTED: Workspace.posted}


class Spool(Parts, frozen=True):
    """Live posts that no run has merged yet, and where the collector is in its stream."""

    saves: int = 0
    merged: int = 0  # the last save that a run has taken
    posts: int = 0  # of its rows; the others count what was dropped
    stream: str | None = None
    cursor: int | None = None
    heard_at: datetime | None = None


SPOOL = "spool"
REMOVALS = "removals"
MARKS = "marks"


def spool_of(workspace: Workspace, source: str) -> Spool:
    """A new one counts on from the last save that its source has, or a run would skip its posts."""
    if spool := LIVE_SOURCES[source](workspace).read(SPOOL, Spool):
        return spool
    merged = workspace.source(digest(source)).read(HYDRATE, Manifest)
    saves = int(merged.fingerprint) if merged else 0
    return Spool(saves=saves, merged=saves)
