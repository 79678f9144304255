"""What is amiss with a week that has just ended."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import median

from tagdrift.alerts import Alert
from tagdrift.evaluation.options import HEADLINE
from tagdrift.methods.options import KNN
from tagdrift.pipeline.intake.files import all_sources
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.stages.filter import funnel_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import percent
from tagdrift.pipeline.windows import is_representative, small_weeks_of
from tagdrift.storage.workspace import INBOX
from tagdrift.weeks import Week

_WEEKS_COMPARED = 4
_WEEKS_TO_BE_USUAL = 2


def week_alerts(state: WorkspaceState, week: Week) -> Iterator[Alert]:
    before = week.shifted(-_WEEKS_COMPARED).through(week.shifted(-1))
    for number, source in _silent_sources(state, week, before):
        # By number: a file's name may be its author's, and this goes to logs and chat rooms.
        name = "The inbox" if source == INBOX else f"Source {number} of `tagdrift sources list`"
        text = f"{name} had been delivering, but has nothing for {week}."
        yield Alert("week_missing", text, week)

    limits = state.settings.alerts
    funnels = {other: funnel_of(state, other) for other in [*before, week]}
    posts = {
        other: funnel.kept
        for other, funnel in funnels.items()
        if funnel.rows_in and (other == week or other not in small_weeks_of(state))
    }
    if usual := _usual_if_fallen(posts, week, limits.posts_fall):
        text = f"{week} has {posts[week]:,} posts, against {usual:,.0f} in the weeks before."
        yield Alert("posts_fell", text, week)

    scores = {other: scores_of(state, other).get(KNN) for other in [*before, week]}
    recall = {
        other: scored.metrics[HEADLINE]
        for other, scored in scores.items()
        if scored and is_representative(state, other, scored.weeks[:-1])
    }
    if usual := _usual_if_fallen(recall, week, limits.recall_fall):
        text = f"{week} has a recall@5 of {percent(recall[week])}, against {percent(usual)} before."
        yield Alert("recall_fell", text, week)


def _silent_sources(
    state: WorkspaceState, week: Week, before: list[Week]
) -> Iterator[tuple[int, str]]:
    delivered: dict[str, set[Week]] = defaultdict(set)
    for manifest in state.hydrated.values():
        delivered[manifest.source].update(manifest.kept, manifest.dropped)
    for number, source in enumerate(all_sources(state.workspace), start=1):
        weeks = delivered[source]
        if week not in weeks and len(weeks.intersection(before)) >= _WEEKS_TO_BE_USUAL:
            yield number, source


def _usual_if_fallen(values: Mapping[Week, float], week: Week, fall: float) -> float | None:
    earlier = [value for other, value in values.items() if other != week]
    if week not in values or len(earlier) < _WEEKS_TO_BE_USUAL:
        return None
    usual = median(earlier)
    return usual if values[week] < usual * (1 - fall) else None
