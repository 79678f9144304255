"""Each week's state, as `status` and the end of `run` show it."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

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
from tagdrift.weeks import Week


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
        flags = ", small" * self.small + ", partial" * self.partial
        return f"{self.state}{stage}{ids}{flags}"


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
        fitted=ranked.is_fitted if ranked else None,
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
