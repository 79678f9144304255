"""Which earlier weeks a result draws on, and what pruning them does to it."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import takewhile
from typing import Literal

from tagdrift.digests import digest
from tagdrift.methods.options import KNN, MethodOptions
from tagdrift.methods.small_weeks import small_weeks, up_to
from tagdrift.pipeline.stages.draft import DRAFT
from tagdrift.pipeline.stages.filter import FILTER, built_size, has_posts
from tagdrift.pipeline.stages.index import INDEX, indexes_of
from tagdrift.pipeline.state import WorkspaceState, per_state
from tagdrift.storage.manifest import Manifest
from tagdrift.weeks import Week

TREND_WEEKS = 3


class Windowed(Manifest, frozen=True):
    """Made from a window of weeks that ends with its own."""

    on_erase: Literal["refit"] = "refit"
    settings: str  # a digest of the settings alone, which tells today's results from older ones
    # For the learned ranker, whose long window pruning may shorten: each week's `digests_of`.
    inputs: dict[Week, str] = {}


@per_state
def window_before(state: WorkspaceState, week: Week, method: MethodOptions) -> list[Week]:
    """The weeks that a method searches, or is trained on, for `week`."""
    earlier, small = _weeks_before(state, week), small_before(state, week)
    return sorted(method.window(earlier, partial(built_size, state), small))


@per_state
def weeks_seen(state: WorkspaceState, week: Week, method: MethodOptions) -> list[Week]:
    """Its memory, and then its window."""
    window = window_before(state, week, method)
    older = _weeks_before(state, window[0]) if window and method.is_learned else ()
    ages = {other: week.weeks_since(other) for other in older}
    return [*sorted(method.memory(ages, partial(built_size, state))), *window]


def digests_of(state: WorkspaceState, weeks: Iterable[Week]) -> dict[Week, str]:
    """Of all that the learned ranker reads of each week that has shards."""
    return {week: found for week in weeks if (found := _digest_of(state, week))}


@per_state
def _digest_of(state: WorkspaceState, week: Week) -> str | None:
    indexed, drafted = INDEX.result(state, week), DRAFT.result(state, week)
    drafts = (drafted.source, drafted.files) if drafted else None
    return digest(indexed.files, drafts) if indexed else None


def window_through(state: WorkspaceState, week: Week) -> list[Week]:
    """What `knn` draws on while `week` is the newest."""
    return window_before(state, week.shifted(1), state.methods[KNN])


def last_weeks(state: WorkspaceState, week: Week, count: int) -> list[Week]:
    return sorted(up_to(count, _weeks_before(state, week), small_before(state, week)))


def weeks_drawn_on(state: WorkspaceState, week: Week) -> set[Week]:
    """The earlier weeks that any result of `week` draws on."""
    methods = set(state.settings.methods.values())
    windows = (weeks_seen(state, week, method) for method in methods)
    return set(last_weeks(state, week, TREND_WEEKS)).union(*windows)


@per_state
def fixed_window(state: WorkspaceState) -> int:
    """The most weeks that a result needs. The learned ranker uses whatever there is."""
    methods = state.settings.methods.values()
    fixed = (method.weeks for method in methods if not method.is_learned)
    return max(TREND_WEEKS, state.settings.knn.weeks or 0, *fixed)


@per_state
def small_weeks_of(state: WorkspaceState) -> dict[Week, Week]:
    """Each with the week that shows it to be small. Unbuilt weeks go by their rows."""
    sizes = {
        week: built_size(state, week)
        if state.pruned(week) or FILTER.result(state, week)
        else sum(source.kept[week] for source in state.rows(week).values())
        for week in state.weeks
    }
    return small_weeks({week: posts for week, posts in sizes.items() if posts})


def small_before(state: WorkspaceState, week: Week) -> set[Week]:
    """Those known to be small when `week` began, so that no window looks ahead."""
    return {small for small, shown_by in small_weeks_of(state).items() if shown_by < week}


def full_weeks(state: WorkspaceState) -> list[Week]:
    """Those that have shards and are not small."""
    small = small_weeks_of(state)
    return [week for week in indexes_of(state, state.started_weeks) if week not in small]


def is_representative(state: WorkspaceState, week: Week, window: Iterable[Week]) -> bool:
    """Whether a score of `week` from `window` may go into a mean."""
    small = small_weeks_of(state)
    return week not in small and any(other not in small for other in window)


def is_final(state: WorkspaceState, result: Manifest | None) -> bool:
    """Whether it needs a pruned week. It could not be made again, so it is kept as it is."""
    if isinstance(result, Windowed) and result.inputs:
        week, *earlier = reversed(result.weeks)
        needed = up_to(fixed_window(state), earlier, small_before(state, week))
        return any(map(state.pruned, [week, *needed]))
    return result is not None and any(map(state.pruned, result.weeks))


def outlasts_pruning(state: WorkspaceState, result: Windowed | None, settings: str) -> bool:
    """Whether all that has changed is that its oldest weeks were pruned."""
    if not (result and result.inputs and result.settings == settings):
        return False
    left = {week: shards for week, shards in result.inputs.items() if not state.pruned(week)}
    if left == result.inputs:
        return False
    return left == digests_of(
        state, {*left, *weeks_seen(state, result.weeks[-1], state.methods[KNN])}
    )


def _weeks_before(state: WorkspaceState, week: Week) -> Iterator[Week]:
    """Weeks with posts, newest first, down to one not built: no older one can stand in."""
    before = (other for other in reversed(state.weeks) if other < week)
    built = takewhile(lambda other: FILTER.result(state, other) or not state.rows(other), before)
    return filter(partial(has_posts, state), built)
