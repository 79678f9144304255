"""Each week's state, as `status` and the end of `run` show it, and as alerts tell of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from statistics import median

from tagdrift.alerts import Alert
from tagdrift.evaluation.options import HEADLINE
from tagdrift.methods.options import KNN
from tagdrift.pipeline.intake.files import all_sources
from tagdrift.pipeline.stage import Stage
from tagdrift.pipeline.stage_list import first_stale_stage
from tagdrift.pipeline.stages.evaluate import score_of, scores_of
from tagdrift.pipeline.stages.filter import FILTER, funnel_of, has_posts
from tagdrift.pipeline.stages.fit import FIT
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import model_name
from tagdrift.pipeline.windows import is_representative, small_weeks_of, window_before
from tagdrift.posts.reasons import Reason
from tagdrift.storage.manifest import Counts
from tagdrift.storage.workspace import INBOX
from tagdrift.weeks import Week

_WEEKS_COMPARED = 4
_WEEKS_TO_BE_USUAL = 2


class State(StrEnum):
    SCORED = "scored"
    NO_EARLIER_WEEK = "no earlier week"  # searchable, with nothing to be predicted from
    WAITING = "waiting for earlier weeks"
    RESERVED = "reserved for the encoder"  # which was trained on it, or on a later week
    NO_POSTS = "no posts"
    NOT_BUILT = "not built"
    STALE = "stale"
    PRUNED = "pruned"


@dataclass(frozen=True)
class WeekStatus:
    week: Week
    state: State
    next_stage: str | None
    partial: bool  # it has not ended
    rows_in: int
    dropped: Counts
    posts: int
    hashtags: int | None
    scores: dict[str, dict[str, float]]
    bytes: int
    small: bool  # it takes no place in a window, a mean or the weeks that pruning keeps
    in_mean: bool  # it is scored, is not small, and was not predicted from small weeks alone
    fitted: bool | None  # whether it has a learned ranker; None if none is asked for, or not yet

    @property
    def label(self) -> str:
        stage = f" from {self.next_stage}" if self.state is State.STALE else ""
        ids = f", {left:,} ids not tried" if (left := self.dropped.get(Reason.NOT_TRIED)) else ""
        marks = ", small" * self.small + ", partial" * self.partial
        return f"{self.state}{stage}{ids}{marks}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def bad_rows(state: WorkspaceState) -> Counts:
    """The rows that belong to no week, having no readable date or being broken."""
    counts = (Counter(file.dropped_undated) for file in state.hydrated.values())
    return dict(sum(counts, Counter[str]()))


def week_statuses(state: WorkspaceState, weeks: list[Week] | None = None) -> list[WeekStatus]:
    """Of `weeks`, or of every week from the first with rows to the last."""
    if weeks is None:
        seen = {week for manifest in state.hydrated.values() for week in manifest.dropped}
        known = sorted(seen.union(state.weeks))
        weeks = known[0].through(known[-1]) if known else []
    return [week_status(state, week) for week in weeks]


def week_status(state: WorkspaceState, week: Week) -> WeekStatus:
    funnel, filtered = funnel_of(state, week), FILTER.result(state, week)
    next_stage = first_stale_stage(state, week)
    scores, ranked = scores_of(state, week), FIT.result(state, week)
    drawn_on = (other for scored in scores.values() for other in scored.weeks[:-1])
    return WeekStatus(
        week=week,
        state=_state(state, week, next_stage),
        next_stage=next_stage.name if next_stage else None,
        partial=not week.has_ended,
        rows_in=funnel.rows_in,
        dropped=funnel.dropped,
        posts=funnel.kept,
        hashtags=filtered.hashtags if filtered else None,
        scores={method: scored.metrics for method, scored in scores.items()},
        bytes=_disk_use(state, week),
        small=week in small_weeks_of(state),
        in_mean=is_representative(state, week, drawn_on),
        fitted=bool(ranked.files) if ranked else None,
    )


def _state(state: WorkspaceState, week: Week, next_stage: Stage | None) -> State:
    if next_stage:
        return State.STALE if FILTER.result(state, week) else State.NOT_BUILT
    if state.pruned(week):
        return State.PRUNED
    if not has_posts(state, week):
        return State.NO_POSTS
    if scores_of(state, week):
        return State.SCORED
    if state.is_reserved(week):
        return State.RESERVED
    has_earlier = any(funnel_of(state, other).kept for other in state.weeks if other < week)
    return State.WAITING if has_earlier else State.NO_EARLIER_WEEK


def _disk_use(state: WorkspaceState, week: Week) -> int:
    workspace = state.workspace
    files = list(workspace.week(week).folder.glob("[!.]*"))
    files += [workspace.source(key).location(rows, week) for key, rows in state.rows(week).items()]
    for method, options in state.settings.baselines.items():
        if score_of(state, week, method) and (window := window_before(state, week, options)):
            files += workspace.model(model_name(method, window)).folder.glob("[!.]*/*")
    return sum(file.stat().st_size for file in files if file.exists())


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
