"""Ranking hashtags between two ranges of weeks, by the vectors that are stored."""

from tagdrift.pipeline.history import encoded_posts
from tagdrift.pipeline.plan import require_current
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.research.change.publish import Analysis, Outcome
from tagdrift.research.periods import origins_of, period_of, weeks_of
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.hashtags import hashtag_sample
from tagdrift.trends.options import FOR_FREQUENT, VectorMethod
from tagdrift.weeks import parse_weeks, span


def change_hashtags(
    workspace: Workspace, earlier: str, later: str, method: VectorMethod = FOR_FREQUENT
) -> Outcome:
    ranges = [span(parse_weeks(each)) for each in (earlier, later)]

    def attempt() -> Outcome:
        state = WorkspaceState(workspace)
        origins = origins_of(state, *ranges)
        for stage in (ENCODE, INDEX):
            require_current(state, weeks_of(origins), stage)
        weeks = encoded_posts(state, [origin.weeks for origin in origins])
        periods = [
            period_of(origin.name, [week.posts for week in weeks if week.period == number])
            for number, origin in enumerate(origins)
        ]
        analysis = Analysis(state, "hashtags", origins, method)
        options = workspace.settings.change.model_copy(
            update={"model": workspace.settings.encoder.model}
        )
        return analysis.publish(hashtag_sample(weeks, options, periods))

    return retry_on_swap(attempt)()
