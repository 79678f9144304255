"""Which weeks are served, and under which encoder."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from tagdrift.encoders.options import Pin
from tagdrift.errors import WorkspaceError
from tagdrift.storage.manifests import Indexed, index_name
from tagdrift.storage.pins import located, saved_pin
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
    size = workspace.settings.knn.weeks
    built = _built_weeks(workspace)
    newest = list(islice(built, size))
    if not newest:
        raise NothingBuilt(
            f"No week is built in {workspace.root} yet.", "Build some with `tagdrift run FILE`."
        )
    # An encoder's window starts at its own newest week, so it may reach behind the newest weeks.
    starts: dict[str, int] = {}
    for place, (_, indexes) in enumerate(newest):
        starts = dict.fromkeys(indexes, place) | starts
    newest += islice(built, max(starts.values()))
    configured = saved_pin(workspace)

    def window_of(encoder: str) -> Window:
        reach = newest[starts[encoder] :][:size]
        weeks = {week: each[encoder] for week, each in reversed(reach) if encoder in each}
        # The same model may have moved to another folder since it made these shards.
        is_configured = configured is not None and configured.fingerprint == encoder
        pin = configured if configured and is_configured else weeks[max(weeks)].pin
        return Window(located(workspace, pin), weeks)

    def claim(window: Window) -> tuple[object, ...]:
        built_at = max(indexed.built_at for indexed in window.weeks.values())
        return len(window.weeks), max(window.weeks), window.pin == configured, built_at

    return max(map(window_of, starts), key=claim)


def _built_weeks(workspace: Workspace) -> Iterator[tuple[Week, dict[str, Indexed]]]:
    """Newest first, each with its shards by their encoder's fingerprint."""
    for week in reversed(workspace.weeks()):
        if indexes := workspace.week(week).read_all(Indexed, index_name("*")).values():
            yield week, {indexed.pin.fingerprint: indexed for indexed in indexes}
