"""The flows that bring many weeks up to date, each as a subflow."""

import logging
import time
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from tagdrift.errors import SourceError
from tagdrift.evaluation.options import HEADLINE
from tagdrift.flows.watched import watched_flow
from tagdrift.flows.week import build_week
from tagdrift.jobs.encoder import pin_encoder
from tagdrift.jobs.plan import plan_weeks, require_rows
from tagdrift.jobs.status import percent, week_status
from tagdrift.progress import time_left
from tagdrift.stages import Stage
from tagdrift.storage.survey import Survey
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
        from_stage: The first stage to force. `hydrate` reads every file again, and only
            `encode` makes stored vectors again.
    """
    named = parse_weeks(weeks)
    bring_up_to_date(set(named).__contains__, from_stage if force else None)
    require_rows(Survey(current_workspace()), named)


def bring_up_to_date(is_named: Callable[[Week], bool], from_stage: Stage | None = None) -> None:
    refused = hydrate(files=True, force=from_stage is Stage.HYDRATE)
    built: dict[Week, Links | None] = {}
    try:
        pin_encoder(current_workspace())
        for forced in [from_stage, *[None] * (_PASSES - 1)]:
            survey = Survey(current_workspace())
            plan = plan_weeks(survey, [week for week in survey.weeks if is_named(week)], forced)
            if not plan:
                break
            started = time.monotonic()
            for done, (week, stage) in enumerate(plan.items(), start=1):
                built[week] = build_week(week, stage)
                _report(week, f"[{done}/{len(plan)}]", time_left(started, done, len(plan)))
        if current_workspace().settings.retention.weeks:
            prune()
    finally:
        track_run(built)
    if refused:
        more = f" ({len(refused) - 1} more files were refused.)" if refused[1:] else ""
        raise SourceError(refused[0].cause + more, refused[0].remedy)


def _report(week: Week, place: str, left: str) -> None:
    status = week_status(Survey(current_workspace()), week)
    recall = status.scores.get("knn", {}).get(HEADLINE)
    result = status.label if recall is None else f"recall@5 {percent(recall)}"
    log.info("%s %s: %s posts, %s%s", place, week, f"{status.posts:,}", result, left)
