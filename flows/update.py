"""The flows that bring many weeks up to date, each as a subflow."""

import logging
import time
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from tagdrift.errors import RetrainingFailed, TagdriftError
from tagdrift.evaluation.options import HEADLINE
from tagdrift.flows.cluster import share_out
from tagdrift.flows.compliance import act_on
from tagdrift.flows.failures import deferred_failures
from tagdrift.flows.lookups import Lookups
from tagdrift.flows.watched import watched_flow
from tagdrift.jobs.encoder import pin_encoder
from tagdrift.jobs.plan import plan_weeks, require_rows
from tagdrift.jobs.platform_sources import has_notices
from tagdrift.jobs.status import percent, week_status
from tagdrift.progress import time_left
from tagdrift.sources.platforms.answers import PLATFORMS
from tagdrift.stages import Stage
from tagdrift.storage.survey import Survey
from tagdrift.tasks.finish_erasures import finish_erasures
from tagdrift.tasks.hydrate import hydrate
from tagdrift.tasks.policy import current_workspace
from tagdrift.tasks.prune import prune
from tagdrift.tasks.track import track_run
from tagdrift.tracking.mirror import Links
from tagdrift.weeks import RANGE_PATTERN, Week, parse_weeks

log = logging.getLogger(__name__)

Weeks = Annotated[str, Field(pattern=RANGE_PATTERN, examples=["2021-W08", "2021-W01..2021-W12"])]

# A pass makes later weeks' scores stale, and other runs may be changing things meanwhile.
_PASSES = 5


@watched_flow("update", run_name="update {weeks}")
def update(weeks: Weeks | Literal["all"] = "all") -> None:
    """Takes in what is new in the sources, and builds the weeks that are stale.

    Args:
        weeks: One ISO week or a range of them, such as 2021-W01..2021-W12, or all.
    """
    named = None if weeks == "all" else set(parse_weeks(weeks))
    bring_up_to_date(lambda week: named is None or week in named)


@watched_flow("backfill", run_name="backfill {weeks}")
def backfill(weeks: Weeks, force: bool = True, from_stage: Stage = Stage.FILTER) -> None:
    """Takes in what is new in the sources, rebuilds weeks, and re-scores those that draw on them.

    Args:
        weeks: One ISO week, such as 2021-W08, or a range, such as 2021-W01..2021-W12.
        force: Rebuild the weeks even if they are current. Otherwise only stale work is done.
        from_stage: The first stage to force. `hydrate` reads every file again and retries
            unavailable ids, and only `encode` makes stored vectors again.
    """
    named = parse_weeks(weeks)
    bring_up_to_date(set(named).__contains__, from_stage if force else None)
    require_rows(Survey(current_workspace()), named)


def bring_up_to_date(is_named: Callable[[Week], bool], from_stage: Stage | None = None) -> None:
    afresh = from_stage is Stage.HYDRATE
    settings = current_workspace().settings
    built: dict[Week, Links | None] = {}
    with deferred_failures() as failures:
        _finish_erasures()  # while the rows that tell their weeks are still there
        refused = hydrate(files=True, force=afresh)
        _finish_erasures()  # a file may have brought an erased post under a new id
        if has_notices(current_workspace()):
            act_on(None)  # so that what a stream has deleted is never built
        lookups = Lookups(is_named, afresh, failures)
        try:
            pin_encoder(current_workspace())
            # A cluster starts on all weeks at once, so it needs every answer first.
            lookups.ask_for(lookups.due if settings.cluster.address else PLATFORMS)
            _build_weeks(is_named, from_stage, lookups, built, failures)
            if settings.retention.weeks:
                prune()
        finally:
            track_run(built)
        failures += refused


def _build_weeks(
    is_named: Callable[[Week], bool],
    from_stage: Stage | None,
    lookups: Lookups,
    built: dict[Week, Links | None],
    failures: list[TagdriftError],
) -> None:
    untrained: set[Week] = set()  # they stay stale, and are not tried again
    for forced in [from_stage, *[None] * (_PASSES - 1)]:
        survey = Survey(current_workspace())
        plan = plan_weeks(survey, [week for week in survey.weeks if is_named(week)], forced)
        if not (weeks := sorted({*plan, *map(Week, lookups.due)} - untrained)):
            return
        plan = share_out(survey, plan)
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


def _finish_erasures() -> None:
    if current_workspace().entries().pending:
        finish_erasures()


def _report(week: Week, place: str, left: str) -> None:
    status = week_status(Survey(current_workspace()), week)
    recall = status.scores.get("knn", {}).get(HEADLINE)
    result = status.label if recall is None else f"recall@5 {percent(recall)}"
    log.info("%s %s: %s posts, %s%s", place, week, f"{status.posts:,}", result, left)
