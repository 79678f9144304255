"""Where each platform's re-checks have got to. Losing it only makes them start over."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress

import polars as pl
from pydantic import BaseModel, TypeAdapter, ValidationError

from tagdrift.pipeline.served_window import NothingBuilt, served_window
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.privacy.compliance.stored_posts import is_from, stored_posts
from tagdrift.storage.atomic import write_text
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

Batches = Callable[[list[str]], Iterator[list[str]]]
_NEWEST_WEEKS = 3

# How much of the budget may be spent when each queue ends, so that a large window starves
# no other. What the others leave goes back to the first ones.
_TURNS = (("window", 0.7), ("hidden", 0.85), ("older", 1), ("window", 1), ("hidden", 1))


class Position(BaseModel, frozen=True):
    week: Week
    offset: int  # among the week's ids, sorted: an id itself would outlive its erasure


_POSITIONS = TypeAdapter(dict[str, Position])


class Rotation:
    """Each queue goes on from where the last run left it, and goes round at most once."""

    def __init__(self, workspace: Workspace, platform: str, hidden: set[str]) -> None:
        self.workspace, self.platform, self.hidden = workspace, platform, hidden
        self.positions: dict[str, Position] = {}
        self._path = workspace.state(f"rechecks-{platform}.json")
        with suppress(FileNotFoundError, ValidationError):
            self.positions = _POSITIONS.validate_json(self._path.read_bytes())

    def save(self) -> None:
        write_text(self._path, _POSITIONS.dump_json(self.positions).decode())

    def batches(self, split: Batches, spent: Callable[[], float]) -> Iterator[list[str]]:
        """A batch counts as done when the next is asked for. `spent` is a share of the budget."""
        served = served_weeks(self.workspace)
        older = [week for week in WorkspaceState(self.workspace).weeks if week not in served]
        queues = {
            "window": self._lap("window", served, split, lambda _: True),
            "hidden": self._lap("hidden", older, split, self.hidden.__contains__),
            "older": self._lap("older", older, split, lambda post_id: post_id not in self.hidden),
        }
        for name, share in _TURNS:
            while spent() < share and (step := next(queues[name], None)):
                yield step[0]
                self.positions[name] = step[1]

    def _lap(
        self, name: str, weeks: list[Week], split: Batches, is_wanted: Callable[[str], bool]
    ) -> Iterator[tuple[list[str], Position]]:
        """Newest week first, each batch with the position after it."""
        if not weeks or (name == "hidden" and not self.hidden):
            return
        start = self.positions.get(name)
        if not (start and start.week in weeks):
            start = Position(week=weeks[-1], offset=0)
        turn = weeks.index(start.week)
        others = [*reversed(weeks[:turn]), *reversed(weeks[turn + 1 :])]
        stretches = [(start.week, start.offset, None), *((week, 0, None) for week in others)]
        for week, first, end in [*stretches, (start.week, 0, start.offset)]:
            offsets = dict(zip(self._ids(week)[first:end], itertools.count(first + 1)))
            for batch in split(list(filter(is_wanted, offsets))):
                yield batch, Position(week=week, offset=offsets[batch[-1]])

    def _ids(self, week: Week) -> list[str]:
        with self.workspace.lock("sources"):
            posts = stored_posts(WorkspaceState(self.workspace), [week])
            ids = posts.filter(is_from(self.platform)).select(pl.col("id").unique().sort())
            return ids.collect().to_series().to_list()


def served_weeks(workspace: Workspace) -> list[Week]:
    """The newest, which count most in suggestions, and newer ones that will be served next."""
    weeks, count = WorkspaceState(workspace).weeks, workspace.settings.knn.weeks or _NEWEST_WEEKS
    try:
        first = min(served_window(workspace).full_weeks[-count:])
    except NothingBuilt:
        return weeks[-count:]
    return [week for week in weeks if week >= first]
