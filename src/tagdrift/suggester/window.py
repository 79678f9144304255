"""Which weeks are served, and under which encoder."""

from dataclasses import dataclass

from tagdrift.encoders.options import Pin
from tagdrift.errors import WorkspaceError
from tagdrift.storage.manifests import Indexed, index_name
from tagdrift.storage.pins import saved_pin
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


class NothingBuilt(WorkspaceError):
    """A workspace with no week to serve."""


@dataclass(frozen=True)
class Window:
    pin: Pin
    weeks: dict[Week, Indexed]  # oldest first


def served_window(workspace: Workspace) -> Window:
    """The newest built weeks. After a change of encoder, the old one's until the new has them."""
    built: dict[Week, dict[str, Indexed]] = {}
    for week in reversed(workspace.weeks()):
        if indexes := workspace.week(week).read_all(Indexed, index_name("*")).values():
            built[week] = {indexed.pin.fingerprint: indexed for indexed in indexes}
        if len(built) == workspace.settings.knn.weeks:
            break
    if not built:
        raise NothingBuilt(
            f"No week is built in {workspace.root} yet.", "Build some with `tagdrift run FILE`."
        )
    configured = saved_pin(workspace)

    def claim(encoder: str) -> tuple[object, ...]:
        indexes = [each[encoder] for each in built.values() if encoder in each]
        is_configured = configured is not None and encoder == configured.fingerprint
        return len(indexes), is_configured, max(indexed.built_at for indexed in indexes)

    encoder = max({encoder for each in built.values() for encoder in each}, key=claim)
    weeks = {week: each[encoder] for week, each in sorted(built.items()) if encoder in each}
    # The same model may have moved to another folder since it made these shards.
    is_current = configured is not None and configured.fingerprint == encoder
    return Window(configured if configured and is_current else weeks[max(weeks)].pin, weeks)
