"""The trends stage: how a week's hashtags differ from those of the weeks before it."""

from pydantic import BaseModel

from tagdrift.digests import digest
from tagdrift.pipeline.stage import StoredStage
from tagdrift.pipeline.stages.filter import FILTER, has_posts
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState, per_state
from tagdrift.pipeline.windows import TREND_WEEKS, Windowed, is_final, last_weeks, small_before
from tagdrift.storage.manifest import Counts
from tagdrift.storage.store import Writer
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.limits import MEMORY_WEEKS, with_vectors
from tagdrift.trends.options import SAMPLING
from tagdrift.weeks import Week

_LISTED = 15  # of each status of `changes`
_LOGGED = 200  # of each kind of trend
_VERSION = 2


class LoggedTrend(BaseModel, frozen=True):
    """A row of `tagdrift trends`."""

    hashtag: str
    period: str
    kind: str
    posts: int
    authors: int
    score: float
    expected: float | None


class HashtagChange(BaseModel, frozen=True):
    """A row of a ranking by `change`."""

    word: str
    status: str
    score: float | None
    p_value: float | None
    earlier: int
    later: int


class Trends(Windowed, frozen=True):
    """It names only what several authors used, since MLflow gets a copy."""

    settings: str = ""
    turnover: Counts
    rows: list[LoggedTrend] = []
    changes: list[HashtagChange] = []  # the leading ones that moved, were born and died


class FindTrends(StoredStage[Trends]):
    name = "trends"
    manifest = Trends
    is_optional = True
    may_use_gpu = False

    def fingerprint(self, state: WorkspaceState, week: Week) -> str | None:
        if not (has_posts(state, week) and last_weeks(state, week, 1)):
            return None
        return digest(_inputs(state, week), _settings(state))

    def is_stale(self, state: WorkspaceState, week: Week) -> bool:
        result = self.result(state, week)
        if is_final(state, result):
            return False
        if result and result.inputs and result.settings == _settings(state):
            # What a pruned week showed of a hashtag's past is still true.
            left = {other: its for other, its in result.inputs.items() if not state.pruned(other)}
            if left != result.inputs and left == _inputs(state, week):
                return False
        return super().is_stale(state, week)

    def run(self, workspace: Workspace, week: Week, force: bool = False) -> None:
        state = WorkspaceState(workspace)
        super().run(workspace, week, force and not is_final(state, self.result(state, week)))

    def build(self, state: WorkspaceState, writer: Writer, week: Week, fingerprint: str) -> Trends:
        import polars as pl

        from tagdrift.pipeline.history import posts_of
        from tagdrift.pipeline.trends import trends_in
        from tagdrift.trends.popularity import turnover

        if self.is_stale(state, week):  # so that a failure leaves none that are out of date
            self.retract(state, writer)
        past, recent = (last_weeks(state, week, count) for count in (MEMORY_WEEKS, TREND_WEEKS))
        full = [other for other in recent if other not in small_before(state, week)]
        rows = trends_in(state, past, [week], "week").shareable_rows
        logged = rows.filter(pl.int_range(pl.len()).over("kind") < _LOGGED)
        return Trends(
            fingerprint=fingerprint,
            weeks=[*past, week],
            settings=_settings(state),
            inputs=_inputs(state, week),
            turnover=turnover(posts_of(state, week), posts_of(state, (full or recent)[-1])),
            rows=[LoggedTrend(**row) for row in logged.iter_rows(named=True)],
            changes=_changes(state, [*recent, week]),
        )


TRENDS = FindTrends()


def _settings(state: WorkspaceState) -> str:
    return digest(_VERSION, state.settings.change.model_dump(include=SAMPLING))


def _inputs(state: WorkspaceState, week: Week) -> dict[Week, str]:
    past, small = last_weeks(state, week, MEMORY_WEEKS), small_before(state, week)
    encoded = {*with_vectors(past, "week"), *last_weeks(state, week, TREND_WEEKS), week}
    return {
        other: _input(state, other, other in encoded, other in small) for other in [*past, week]
    }


@per_state
def _input(state: WorkspaceState, week: Week, is_encoded: bool, is_small: bool) -> str:
    return digest(FILTER.files(state, [week]), is_encoded and INDEX.files(state, [week]), is_small)


def _changes(state: WorkspaceState, weeks: list[Week]) -> list[HashtagChange]:
    if not INDEX.files(state, weeks):
        return []
    import polars as pl

    from tagdrift.pipeline.history import encoded_posts
    from tagdrift.trends.ranking import rank_hashtags, shareable

    posts = encoded_posts(state, [weeks[:-1], weeks[-1:]])
    ranking = shareable(rank_hashtags(posts, state.settings.change))
    leading = ranking.filter(pl.int_range(pl.len()).over("status") < _LISTED)
    return [HashtagChange(**row) for row in leading.iter_rows(named=True)]
