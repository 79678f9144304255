"""Which weeks a run has to work on. This is known before Prefect starts."""

from collections.abc import Collection, Sequence

from tagdrift.errors import UsageError, WorkspaceError
from tagdrift.pipeline.stage import Stage
from tagdrift.pipeline.stage_list import LOCAL_STAGES, StageName, first_stale_stage, is_forced
from tagdrift.pipeline.stages.evaluate import EVALUATE, scores_of
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.windows import fixed_window, last_weeks, weeks_drawn_on
from tagdrift.weeks import Week, span


def plan_weeks(
    state: WorkspaceState, weeks: Collection[Week] | None, from_stage: StageName | None = None
) -> dict[Week, StageName | None]:
    """The weeks to work on, in order, each with the stage from which it is forced, if it is.

    These are the stale ones among `weeks` (None for all) and among those that they draw on,
    and any others whose ranker and scores are all that is out of date.
    """
    named = set(state.weeks if weeks is None else weeks).intersection(state.weeks)
    needed = named.union(*(weeks_drawn_on(state, week) for week in named))
    plan: dict[Week, StageName | None] = {}
    for week in state.weeks:
        stale = first_stale_stage(state, week, with_optional=True)
        if from_stage and week in named:
            plan[week] = from_stage
        elif from_stage and scores_of(state, week) and _closely_follows(state, week, named):
            plan[week] = EVALUATE.name
        elif (stale and not stale.is_local) or (
            week in needed and (stale or state.workspace.week(week).leftovers())
        ):
            plan[week] = None
    return plan


def _closely_follows(state: WorkspaceState, week: Week, named: set[Week]) -> bool:
    """Weeks further on are scored again only if the rebuild changes something."""
    return not named.isdisjoint(last_weeks(state, week, fixed_window(state)))


def needs_shards(state: WorkspaceState, week: Week, from_stage: StageName | None) -> bool:
    """Whether a planned week has anything to do before it is scored."""
    return any(
        is_forced(stage, from_stage) or stage.is_stale(state, week) for stage in LOCAL_STAGES
    )


def has_rows(state: WorkspaceState, weeks: list[Week] | None) -> bool:
    return bool(set(weeks or state.weeks).intersection(state.weeks))


def require_rows(state: WorkspaceState, weeks: list[Week] | None) -> None:
    """Refuses a request for weeks of which not one has a post."""
    if not state.weeks:
        raise UsageError(
            f"{state.workspace.root} has no posts yet.",
            "Name a file, as in `tagdrift run posts.csv`, or put one in its inbox folder.",
        )
    if weeks and not has_rows(state, weeks):
        raise UsageError(
            f"The sources have no post in {span(weeks)}.", f"They cover {span(state.weeks)}."
        )


def require_current(state: WorkspaceState, weeks: Sequence[Week], stage: Stage) -> None:
    """Refuses stale weeks, which may still hold posts that have been hidden since."""
    for week in weeks:
        if FILTER.is_stale(state, week) or stage.is_stale(state, week):
            raise WorkspaceError(f"{week} is not up to date.", "Run `tagdrift run` first.")
