"""The trends stage: how a week's hashtags differ from those of the weeks before it."""

from dataclasses import astuple
from typing import Literal

from pydantic import BaseModel

from tagdrift.digests import digest
from tagdrift.pipeline.stage import StoredStage
from tagdrift.pipeline.stages.filter import FILTER, has_posts
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.windows import TREND_WEEKS, is_final, last_weeks, small_before
from tagdrift.storage.manifest import Counts, Manifest
from tagdrift.storage.store import Writer
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.options import SAMPLING
from tagdrift.weeks import Week

_LISTED = 15  # of each kind: moved, born and dead


class HashtagChange(BaseModel, frozen=True):
    """A row of a ranking by `change`."""

    word: str
    status: str
    score: float | None
    p_value: float | None
    earlier: int
    later: int


class Trends(Manifest, frozen=True):
    on_erase: Literal["refit"] = "refit"
    turnover: Counts
    rising: list[tuple[str, float, float]]  # hashtag, share of posts, share before
    changes: list[HashtagChange] = []  # the leading ones that moved, were born and died


class FindTrends(StoredStage[Trends]):
    name = "trends"
    manifest = Trends
    is_optional = True
    may_use_gpu = False

    def fingerprint(self, state: WorkspaceState, week: Week) -> str | None:
        window = last_weeks(state, week, TREND_WEEKS)
        if not (window and has_posts(state, week)):
            return None
        inputs = (stage.files(state, [*window, week]) for stage in (FILTER, INDEX))
        options = state.settings.change.model_dump(include=SAMPLING)
        return digest(*inputs, options, *sorted(small_before(state, week).intersection(window)))

    def is_stale(self, state: WorkspaceState, week: Week) -> bool:
        return not is_final(state, self.result(state, week)) and super().is_stale(state, week)

    def run(self, workspace: Workspace, week: Week, force: bool = False) -> None:
        state = WorkspaceState(workspace)
        super().run(workspace, week, force and not is_final(state, self.result(state, week)))

    def build(self, state: WorkspaceState, writer: Writer, week: Week, fingerprint: str) -> Trends:
        import polars as pl

        from tagdrift.pipeline.history import posts_of
        from tagdrift.trends.popularity import rising, turnover

        if self.is_stale(state, week):  # so that a failure leaves none that are out of date
            self.retract(state, writer)
        weeks = [*last_weeks(state, week, TREND_WEEKS), week]
        *earlier, posts = (posts_of(state, other) for other in weeks)
        small = small_before(state, week)
        full = [frame for other, frame in zip(weeks, earlier, strict=False) if other not in small]
        return Trends(
            fingerprint=fingerprint,
            weeks=weeks,
            turnover=turnover(posts, (full or earlier)[-1]),
            rising=[astuple(hashtag) for hashtag in rising(posts, pl.concat(earlier))],
            changes=_changes(state, weeks) if INDEX.files(state, weeks) else [],
        )


TRENDS = FindTrends()


def _changes(state: WorkspaceState, weeks: list[Week]) -> list[HashtagChange]:
    import polars as pl

    from tagdrift.pipeline.history import encoded_posts
    from tagdrift.trends.ranking import rank_hashtags, shareable

    posts = encoded_posts(state, [weeks[:-1], weeks[-1:]])
    ranking = shareable(rank_hashtags(posts, state.settings.change))
    leading = ranking.filter(pl.int_range(pl.len()).over("status") < _LISTED)
    return [HashtagChange(**row) for row in leading.iter_rows(named=True)]
