"""Which ids a run has to look up, and what that may cost. This is known before Prefect starts."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal

from tagdrift.pipeline.intake.files import all_sources, source_files
from tagdrift.pipeline.intake.manifest import Hydrated
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.answers import PLATFORMS, Outcome, PlatformError, platform_of
from tagdrift.platforms.budget import Budget, dollars
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

# X's ids of these weeks do not tell their time.
_BEFORE_SNOWFLAKES = Week("2006-W12"), Week("2010-W44")


@dataclass(frozen=True)
class LookupPlan:
    groups: list[str]  # those with ids that are due and, if they are X's, room under the ceiling
    estimate: str | None  # None if nothing has to be paid for
    refusal: PlatformError | None


def plan_lookups(
    workspace: Workspace, is_named: Callable[[Week], bool], force: bool = False
) -> LookupPlan:
    """For the ids of the weeks named, and for those that have no week and cost nothing."""

    def is_wanted(group: str) -> bool:
        if group == "x":
            return any(map(is_named, Week.through(*_BEFORE_SNOWFLAKES)))
        return group in PLATFORMS or is_named(Week(group))

    with workspace.lock("sources"):
        state = WorkspaceState(workspace)
        lists = watched_lists(state)
        groups = filter(is_wanted, {group for ids in lists.values() for group in ids.listed})
        counts = {group: len(due_ids(state, lists, group, force)) for group in sorted(groups)}
    due = {group: count for group, count in counts.items() if count}
    if not (paid := sum(count for group, count in due.items() if platform_of(group) == "x")):
        return LookupPlan(list(due), None, None)

    budget = Budget(workspace)
    cost, spent = paid * budget.price, budget.spent
    estimate = f"Looking up {paid:,} ids on X would cost at most {dollars(cost)}"
    so_far = f"{dollars(spent)} of the ceiling of {dollars(budget.ceiling)} is spent"
    if budget.posts_left:
        return LookupPlan(list(due), f"{estimate}; {so_far}.", None)
    enough = (spent + cost).quantize(Decimal("0.01"), ROUND_CEILING)
    refusal = PlatformError(
        f"{estimate}, and {so_far if budget.ceiling else 'no ceiling is set'}.",
        f"To allow it, add `--max-spend {enough}` to `tagdrift run`: dollars, over all runs.",
    )
    return LookupPlan([group for group in due if platform_of(group) != "x"], None, refusal)


def watched_lists(state: WorkspaceState) -> dict[str, Hydrated]:
    """A list whose source was removed, or that was taken out of its folder, costs no more."""
    lists = {key: manifest for key, manifest in state.hydrated.items() if manifest.listed}
    sources = all_sources(state.workspace) if lists else []
    present = {file.key for file in source_files(state.workspace, sources)}
    return {key: ids for key, ids in lists.items() if key in present or ids.path in sources}


def due_ids(
    state: WorkspaceState, lists: dict[str, Hydrated], group: str, force: bool
) -> list[str]:
    """Those never tried, and those unavailable whose next try has come, or all such if forced."""
    if group not in PLATFORMS and state.pruned(Week(group)):
        return []
    open_outcomes = {Outcome.NOT_TRIED, Outcome.UNAVAILABLE}
    unfinished = {
        key: manifest
        for key, manifest in lists.items()
        if group in manifest.listed and open_outcomes.intersection(manifest.listed[group].outcomes)
    }
    if not unfinished:
        return []
    from tagdrift.pipeline.intake.id_lists.rows import ids_to_try

    return ids_to_try(state.workspace, unfinished, group, force)
