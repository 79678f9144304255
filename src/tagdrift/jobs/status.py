"""Each week's state, as `status` and the end of `run` show it."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from tagdrift.posts.reasons import Reason
from tagdrift.stages import Stage
from tagdrift.storage.manifests import Counts
from tagdrift.storage.models import model_name
from tagdrift.storage.survey import Survey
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
    next_stage: Stage | None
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


def bad_rows(survey: Survey) -> Counts:
    """The rows that belong to no week, having no readable date or being broken."""
    counts = (Counter(file.dropped_undated) for file in survey.hydrated.values())
    return dict(sum(counts, Counter[str]()))


def week_statuses(survey: Survey, weeks: list[Week] | None = None) -> list[WeekStatus]:
    """Of `weeks`, or of every week from the first with rows to the last."""
    if weeks is None:
        seen = {week for manifest in survey.hydrated.values() for week in manifest.dropped}
        known = sorted(seen.union(survey.weeks))
        weeks = known[0].through(known[-1]) if known else []
    return [week_status(survey, week) for week in weeks]


def week_status(survey: Survey, week: Week) -> WeekStatus:
    funnel, filtered = survey.funnel(week), survey.filtered(week)
    next_stage = survey.first_stale_stage(week)
    scores, ranked = survey.scores(week), survey.ranked(week)
    drawn_on = (other for scored in scores.values() for other in scored.weeks[:-1])
    return WeekStatus(
        week=week,
        state=_state(survey, week, next_stage),
        next_stage=next_stage,
        partial=not week.has_ended,
        rows_in=funnel.rows_in,
        dropped=funnel.dropped,
        posts=funnel.kept,
        hashtags=filtered.hashtags if filtered else None,
        scores={method: scored.metrics for method, scored in scores.items()},
        bytes=_disk_use(survey, week),
        small=week in survey.small,
        in_mean=survey.is_representative(week, drawn_on),
        fitted=bool(ranked.files) if ranked else None,
    )


def _state(survey: Survey, week: Week, next_stage: Stage | None) -> State:
    if next_stage:
        return State.STALE if survey.filtered(week) else State.NOT_BUILT
    if survey.pruned(week):
        return State.PRUNED
    if not survey.has_posts(week):
        return State.NO_POSTS
    if survey.scores(week):
        return State.SCORED
    if survey.is_reserved(week):
        return State.RESERVED
    has_earlier = any(survey.funnel(other).kept for other in survey.weeks if other < week)
    return State.WAITING if has_earlier else State.NO_EARLIER_WEEK


def _disk_use(survey: Survey, week: Week) -> int:
    workspace = survey.workspace
    files = list(workspace.week(week).folder.glob("[!.]*"))
    files += [workspace.source(key).location(rows, week) for key, rows in survey.rows(week).items()]
    for method, options in survey.settings.baselines.items():
        if survey.scored(week, method) and (window := survey.window(week, options)):
            files += workspace.model(model_name(method, window)).folder.glob("[!.]*/*")
    return sum(file.stat().st_size for file in files if file.exists())
