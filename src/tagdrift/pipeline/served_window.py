"""Which weeks are served, and under which encoder."""

from dataclasses import dataclass, field, replace
from functools import cache
from itertools import dropwhile

from tagdrift.encoders.options import Pin
from tagdrift.errors import WorkspaceError
from tagdrift.methods.options import KnnOptions, LearnedOptions
from tagdrift.methods.small_weeks import small_weeks
from tagdrift.pipeline.pins import located, saved_pin
from tagdrift.pipeline.stages.filter import built_size
from tagdrift.pipeline.stages.fit import Ranked, ranker_name
from tagdrift.pipeline.stages.index import Indexed, index_name
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

NO_MODEL = (
    "No ranker is fitted, so scores are shares of votes and not chances. "
    "`tagdrift run` fits one, if there are 150 posts."
)


class NothingBuilt(WorkspaceError):
    """A workspace with no week to serve."""


@dataclass(frozen=True)
class ServedWindow:
    pin: Pin
    weeks: dict[Week, Indexed]  # oldest first
    ranker: Ranked | None = None
    memory: dict[Week, Indexed] = field(default_factory=dict)  # older weeks that the ranker reads
    small: frozenset[Week] = frozenset()  # those of its weeks that take no place in it
    lacks_model: bool = False  # the settings ask for the learned ranker, and votes are used

    @property
    def full_weeks(self) -> list[Week]:
        """Or all, if none is."""
        return [week for week in self.weeks if week not in self.small] or list(self.weeks)

    def ranker_name(self, method: KnnOptions | LearnedOptions) -> str:
        """As answers and MLflow give it."""
        if self.ranker:
            return f"{method.ranker}/{self.ranker.weeks[-1]}"
        return method.fallback.ranker if isinstance(method, LearnedOptions) else method.ranker

    def with_ranker_of(self, workspace: Workspace, week: Week) -> "ServedWindow":
        ranked = workspace.week(week).read(ranker_name(self.pin.fingerprint), Ranked)
        if not (self.ranker and ranked and ranked.is_fitted):
            raise NothingBuilt(
                f"The workspace has no ranker of {week} now.",
                "After an erasure, `tagdrift run` fits it again. Otherwise take a later week's.",
            )
        return replace(self, ranker=ranked)


def served_window(workspace: Workspace) -> ServedWindow:
    """The newest built weeks. After a change of encoder, the old one's until the new has them."""
    method, state = workspace.settings.knn.method, WorkspaceState(workspace)
    sizes = {week: built_size(state, week) for week in state.started_weeks}
    small = frozenset(small_weeks({week: posts for week, posts in sizes.items() if posts}))

    @cache
    def shards(week: Week) -> dict[str, Indexed]:
        """By their encoder's fingerprint."""
        found = workspace.week(week).read_all(Indexed, index_name("*")).values()
        return {indexed.pin.fingerprint: indexed for indexed in found}

    def posts_in(week: Week) -> int:
        return max(indexed.posts for indexed in shards(week).values())

    def reach_from(start: Week | None) -> list[Week]:
        weeks = dropwhile(lambda week: start and week > start, reversed(sizes))
        return method.window(filter(shards, weeks), posts_in, small)

    newest = reach_from(None)
    if not newest:
        raise NothingBuilt(
            f"No week is built in {workspace.root} yet.", "Build some with `tagdrift run FILE`."
        )
    # An encoder's window starts at its own newest week, so it may reach behind the newest weeks.
    starts = {encoder: week for week in reversed(newest) for encoder in shards(week)}
    configured = saved_pin(workspace)

    def window_of(encoder: str) -> ServedWindow:
        reach = reversed(reach_from(starts[encoder]))
        weeks = {week: shards(week)[encoder] for week in reach if encoder in shards(week)}
        # The same model may have moved to another folder since it made these shards.
        is_configured = configured and configured.fingerprint == encoder
        pin = configured if configured and is_configured else weeks[max(weeks)].pin
        return ServedWindow(located(workspace, pin), weeks, small=small.intersection(weeks))

    def preference(window: ServedWindow) -> tuple[object, ...]:
        built_at = max(indexed.built_at for indexed in window.weeks.values())
        extent = len(window.weeks.keys() - small), max(window.full_weeks), len(window.weeks)
        return *extent, window.pin == configured, built_at

    window = max(map(window_of, starts), key=preference)
    if not method.is_learned:
        return window
    if not (ranker := _last_fitted(workspace, window)):
        return replace(window, lacks_model=True)
    encoder, coming = window.pin.fingerprint, max(window.full_weeks).shifted(1)
    older = (
        week for week in reversed(sizes) if week < min(window.weeks) and encoder in shards(week)
    )
    memory = method.memory({week: coming.weeks_since(week) for week in older}, posts_in)
    return replace(window, ranker=ranker, memory={week: shards(week)[encoder] for week in memory})


def _last_fitted(workspace: Workspace, window: ServedWindow) -> Ranked | None:
    """An earlier week's is used while the newest week's is being fitted, or if it cannot be."""
    for store in map(workspace.week, reversed(window.weeks)):
        found = store.read(ranker_name(window.pin.fingerprint), Ranked)
        if found and found.is_fitted:
            return found
    return None
