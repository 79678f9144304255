"""Which weeks are served, and under which encoder."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice, tee

from tagdrift.encoders.options import Pin
from tagdrift.errors import WorkspaceError
from tagdrift.predictors.options import RANKER_VERSION, LearnedOptions, filled
from tagdrift.storage.manifests import Indexed, Ranked, index_name, ranker_name
from tagdrift.storage.pins import located, saved_pin
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

Built = tuple[Week, dict[str, Indexed]]  # a week, and its shards by their encoder's fingerprint


class NothingBuilt(WorkspaceError):
    """A workspace with no week to serve."""


@dataclass(frozen=True)
class Window:
    pin: Pin
    weeks: dict[Week, Indexed]  # oldest first
    ranker: Ranked | None = None


def served_window(workspace: Workspace) -> Window:
    """The newest built weeks. After a change of encoder, the old one's until the new has them."""
    method = workspace.settings.knn.method

    (built,) = tee(_built_weeks(workspace), 1)  # its copies read each manifest once between them

    def reach_from(place: int) -> list[Built]:
        weeks = islice(copy(built), place, None)
        return filled(method, weeks, lambda week: max(each.posts for each in week[1].values()))

    newest = reach_from(0)
    if not newest:
        raise NothingBuilt(
            f"No week is built in {workspace.root} yet.", "Build some with `tagdrift run FILE`."
        )
    # An encoder's window starts at its own newest week, so it may reach behind the newest weeks.
    starts: dict[str, int] = {}
    for place, (_, indexes) in enumerate(newest):
        starts = dict.fromkeys(indexes, place) | starts
    configured = saved_pin(workspace)

    def window_of(encoder: str) -> Window:
        reach = reach_from(starts[encoder])
        weeks = {week: each[encoder] for week, each in reversed(reach) if encoder in each}
        # The same model may have moved to another folder since it made these shards.
        is_configured = configured is not None and configured.fingerprint == encoder
        pin = configured if configured and is_configured else weeks[max(weeks)].pin
        return Window(located(workspace, pin), weeks)

    def claim(window: Window) -> tuple[object, ...]:
        built_at = max(indexed.built_at for indexed in window.weeks.values())
        return len(window.weeks), max(window.weeks), window.pin == configured, built_at

    window = max(map(window_of, starts), key=claim)
    is_learned = isinstance(method, LearnedOptions)
    return replace(window, ranker=_newest_ranker(workspace, window)) if is_learned else window


def _newest_ranker(workspace: Workspace, window: Window) -> Ranked | None:
    """An earlier week's stands in while the newest week's is being fitted."""
    for shelf in map(workspace.week, reversed(window.weeks)):
        found = shelf.read(ranker_name(window.pin.fingerprint), Ranked)
        if found and found.version == RANKER_VERSION and shelf.holds(found):
            return found
    return None


def _built_weeks(workspace: Workspace) -> Iterator[Built]:
    """Newest first."""
    for week in reversed(workspace.weeks()):
        if indexes := workspace.week(week).read_all(Indexed, index_name("*")).values():
            yield week, {indexed.pin.fingerprint: indexed for indexed in indexes}
