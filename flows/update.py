"""The flows that bring many weeks up to date, each as a subflow."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from itertools import count

from tagdrift.errors import DamagedFile, RetrainingFailed, TagdriftError, WorkspaceError
from tagdrift.evaluation.options import HEADLINE
from tagdrift.flows.cluster import share_out
from tagdrift.flows.ingest import finish_any_erasures, ingest
from tagdrift.flows.lookups import Lookups
from tagdrift.flows.parameters import Weeks, WeeksOrAll, weeks_unless
from tagdrift.flows.policy import deferred_failures, watched_flow
from tagdrift.pipeline.configure import Reconfiguration
from tagdrift.pipeline.exports import prepare_encoder
from tagdrift.pipeline.plan import plan_weeks, require_rows
from tagdrift.pipeline.stage_list import StageName, first_stale_stage
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import percent, week_status
from tagdrift.platforms.answers import PLATFORMS
from tagdrift.progress import time_left
from tagdrift.storage.manifest import HYDRATE
from tagdrift.tasks.data import add_sources, check_files, prune
from tagdrift.tasks.policy import current_workspace
from tagdrift.tasks.track import track_run
from tagdrift.tracking.mirror import Links
from tagdrift.weeks import Week, parse_weeks

log = logging.getLogger(__name__)

# A pass makes later weeks' scores stale, and other runs may be changing things meanwhile.
_PASSES = 5


@watched_flow("update", run_name="update {weeks}")
def update(weeks: WeeksOrAll = "all") -> None:
    """Reads what is new in the sources, and builds the weeks that are stale.

    Args:
        weeks: A week, a date, a range such as 2021-W01..2021-W12, or all.
    """
    _update(weeks)


def update_with(change: Reconfiguration, weeks: str) -> None:
    """A run of `update` that starts by reading new sources, whose paths may be no parameters."""

    def with_new_sources(weeks: WeeksOrAll) -> None:
        add_sources(change)
        _update(weeks)

    watched_flow(update.name, run_name="update {weeks}")(with_new_sources)(weeks)


def _update(weeks: str) -> None:
    named = set(weeks_unless("all", weeks) or ())
    bring_up_to_date(lambda week: not named or week in named)


@watched_flow("backfill", run_name="backfill {weeks}")
def backfill(weeks: Weeks, force: bool = True, from_stage: StageName = "filter") -> None:
    """Reads what is new in the sources, rebuilds weeks, and re-scores those that draw on them.

    Args:
        weeks: A week such as 2021-W08, a date in it, or a range such as 2021-W01..2021-W12.
        force: Rebuild the weeks even if they are current. Otherwise only stale work is done.
        from_stage: The first stage to force. `hydrate` reads every file again and retries
            unavailable ids, and only `encode` makes stored vectors again.
    """
    named = parse_weeks(weeks)
    bring_up_to_date(set(named).__contains__, from_stage if force else None)
    require_rows(WorkspaceState(current_workspace()), named)


def bring_up_to_date(is_named: Callable[[Week], bool], from_stage: StageName | None = None) -> None:
    afresh = from_stage == HYDRATE
    settings = current_workspace().settings
    built: dict[Week, Links | None] = {}
    with deferred_failures() as failures:
        refused = ingest(afresh)
        lookups = Lookups(is_named, afresh, failures)
        try:
            prepare_encoder(current_workspace())
            # A cluster starts on all weeks at once, so it needs every answer first.
            lookups.ask_for(lookups.due if settings.cluster.address else PLATFORMS)
            try:
                _build_weeks(is_named, from_stage, lookups, built, failures)
            except DamagedFile:  # with no change of size or time to tell of it
                check_files(everything=True)
                prepare_encoder(current_workspace())
                _build_weeks(is_named, from_stage, lookups, built, failures)
            failures += finish_any_erasures()
            if settings.retention.weeks:
                prune()
        finally:
            failures += refused
            track_run(built)


def _build_weeks(
    is_named: Callable[[Week], bool],
    from_stage: StageName | None,
    lookups: Lookups,
    built: dict[Week, Links | None],
    failures: list[TagdriftError],
) -> None:
    """Pass after pass, until each week is current or has had its tries."""
    untrained: set[Week] = set()  # they stay stale, and are not tried again
    tries: Counter[Week] = Counter()
    rows: dict[Week, str | None] = {}
    for number in count(1):
        state = WorkspaceState(current_workspace())
        if number == 2:  # our look-ups are done, so any later change of rows is another's
            rows = _row_fingerprints(state)
        forced = from_stage if number == 1 else None
        plan = plan_weeks(state, [week for week in state.weeks if is_named(week)], forced)
        due = sorted({*plan, *map(Week, lookups.due)} - untrained)
        if not (weeks := [week for week in due if tries[week] < _most_tries(state, week)]):
            failures += _still_stale(state, due, rows)
            return
        tries.update(weeks)
        plan = share_out(state, plan)
        started = time.monotonic()
        for done, week in enumerate(weeks, start=1):
            if week in plan or week in lookups.due:
                try:
                    built[week] = lookups.build(week, plan.get(week))
                except RetrainingFailed as error:
                    built[week] = None
                    untrained.add(week)
                    failures.append(error)
                _report(week, f"[{done}/{len(weeks)}]", time_left(started, done, len(weeks)))


def _most_tries(state: WorkspaceState, week: Week) -> int:
    """An optional stage that fails is left for the next run."""
    stale = first_stale_stage(state, week, with_optional=True)
    return 1 if stale and stale.is_optional else _PASSES


def _row_fingerprints(state: WorkspaceState) -> dict[Week, str | None]:
    return {week: FILTER.fingerprint(state, week) for week in state.weeks}


def _still_stale(
    state: WorkspaceState, weeks: list[Week], rows_before: dict[Week, str | None]
) -> list[TagdriftError]:
    """A week that is being fed is no failure, nor are those after it, which draw on it."""
    stale = {week: stage for week in weeks if (stage := first_stale_stage(state, week))}
    if not stale:
        return []
    fed = {week for week, _ in _row_fingerprints(state).items() ^ rows_before.items()}
    stuck = [week for week in stale if not fed or week < min(fed)]
    if left := [week for week in stale if week not in stuck]:
        log.info("Posts keep arriving. The next run goes on with %s.", ", ".join(left))
    if not stuck:
        return []
    named = ", ".join(f"{week} ({stale[week].name})" for week in stuck)
    remedy = "Check that nothing else writes to the workspace, and run again."
    return [WorkspaceError(f"Still out of date after {_PASSES} passes: {named}.", remedy)]


def _report(week: Week, place: str, left: str) -> None:
    status = week_status(WorkspaceState(current_workspace()), week)
    recall = status.scores.get("knn", {}).get(HEADLINE)
    result = status.label if recall is None else f"recall@5 {percent(recall)}"
    log.info("%s %s: %s posts, %s%s", place, week, f"{status.posts:,}", result, left)
