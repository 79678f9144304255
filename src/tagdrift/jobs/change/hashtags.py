"""Ranking hashtags between two ranges of weeks, by the vectors that are stored."""

from tagdrift.change.hashtags import hashtag_sample
from tagdrift.change.options import FOR_FREQUENT, VectorMethod
from tagdrift.jobs.change.publish import Analysis, Outcome
from tagdrift.jobs.periods import encoded_posts, origins_of, period_of, require_current, weeks_of
from tagdrift.stages import Stage
from tagdrift.storage.shelf import despite_swaps
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import parse_weeks, span


def change_hashtags(
    workspace: Workspace, earlier: str, later: str, method: VectorMethod = FOR_FREQUENT
) -> Outcome:
    ranges = [span(parse_weeks(each)) for each in (earlier, later)]

    def attempt() -> Outcome:
        survey = Survey(workspace)
        origins = origins_of(survey, *ranges)
        for stage in (Stage.ENCODE, Stage.INDEX):
            require_current(survey, weeks_of(origins), stage)
        weeks = encoded_posts(survey, [origin.weeks for origin in origins])
        periods = [
            period_of(origin.name, [week.posts for week in weeks if week.period == number])
            for number, origin in enumerate(origins)
        ]
        analysis = Analysis(survey, "hashtags", origins, method)
        options = workspace.settings.change.model_copy(
            update={"model": workspace.settings.encoder.model}
        )
        return analysis.publish(hashtag_sample(weeks, options, periods))

    return despite_swaps(attempt)
