"""What an operator should hear of, and the webhook that tells them."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from statistics import median
from typing import Literal

import httpx

from tagdrift.evaluation.options import HEADLINE
from tagdrift.jobs.plan import all_sources
from tagdrift.jobs.status import percent
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import INBOX, Workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)

_WEEKS_COMPARED = 4
_WEEKS_TO_BE_USUAL = 2


@dataclass(frozen=True)
class Alert:
    kind: Literal[
        "run_failed",
        "week_missing",
        "posts_fell",
        "recall_fell",
        "erasure_incomplete",
        "compliance_stopped",
    ]
    text: str
    week: Week | None = None
    link: str | None = None


def week_alerts(survey: Survey, week: Week) -> Iterator[Alert]:
    before = week.shifted(-_WEEKS_COMPARED).through(week.shifted(-1))
    for number, source in _silent_sources(survey, week, before):
        # By number: a file's name may be its author's, and this goes to logs and chat rooms.
        name = "The inbox" if source == INBOX else f"Source {number} of `tagdrift sources list`"
        yield Alert(
            "week_missing", f"{name} had been delivering, but has nothing for {week}.", week
        )

    limits = survey.settings.alerts
    funnels = {each: survey.funnel(each) for each in [*before, week]}
    posts = {
        other: funnel.kept
        for other, funnel in funnels.items()
        if funnel.rows_in and (other == week or other not in survey.small)
    }
    if usual := _usual_if_fallen(posts, week, limits.posts_fall):
        text = f"{week} has {posts[week]:,} posts, against {usual:,.0f} in the weeks before."
        yield Alert("posts_fell", text, week)

    scores = {each: survey.scores(each).get("knn") for each in [*before, week]}
    recall = {
        other: scored.metrics[HEADLINE]
        for other, scored in scores.items()
        if scored and survey.is_representative(other, scored.weeks[:-1])
    }
    if usual := _usual_if_fallen(recall, week, limits.recall_fall):
        text = f"{week} has a recall@5 of {percent(recall[week])}, against {percent(usual)} before."
        yield Alert("recall_fell", text, week)


def send_alert(workspace: Workspace, alert: Alert) -> None:
    """Logs it, and posts it to the webhook if one is set. A webhook that fails fails no run."""
    log.warning("%s", alert.text)
    if not (webhook := workspace.settings.alerts.webhook):
        return
    try:
        httpx.post(str(webhook), json=asdict(alert), timeout=10).raise_for_status()
    except httpx.HTTPError as error:  # its message holds the address
        log.warning("The webhook did not take the alert (%s).", type(error).__name__)


def _silent_sources(survey: Survey, week: Week, before: list[Week]) -> Iterator[tuple[int, str]]:
    delivered: dict[str, set[Week]] = defaultdict(set)
    for manifest in survey.hydrated.values():
        delivered[manifest.source].update(manifest.kept, manifest.dropped)
    for number, source in enumerate(all_sources(survey.workspace), start=1):
        weeks = delivered[source]
        if week not in weeks and len(weeks.intersection(before)) >= _WEEKS_TO_BE_USUAL:
            yield number, source


def _usual_if_fallen(values: Mapping[Week, float], week: Week, fall: float) -> float | None:
    earlier = [value for each, value in values.items() if each != week]
    if week not in values or len(earlier) < _WEEKS_TO_BE_USUAL:
        return None
    usual = median(earlier)
    return usual if values[week] < usual * (1 - fall) else None
