"""How a week's hashtags differ from those of the weeks before it, in number and in meaning."""

from dataclasses import astuple

import polars as pl

from tagdrift.change.hashtags import hashtag_sample
from tagdrift.change.ranking import may_leave, rank
from tagdrift.change.scorers.distances import of_means
from tagdrift.change.scorers.interface import Contextual
from tagdrift.evaluation.trends import rising, turnover
from tagdrift.jobs.periods import encoded_posts
from tagdrift.storage.history import posts_of
from tagdrift.storage.holdings import TREND_WEEKS
from tagdrift.storage.manifests import TRENDS, HashtagChange, Trends
from tagdrift.storage.shelf import Writer
from tagdrift.storage.survey import Survey
from tagdrift.weeks import Week

_LISTED = 15  # of each kind: moved, born and dead


def record_trends(survey: Survey, writer: Writer, week: Week) -> None:
    if not (fingerprint := survey.wanted_trends(week)):
        return writer.retract(TRENDS)
    weeks = [*survey.last_weeks(week, TREND_WEEKS), week]
    *earlier, posts = (posts_of(survey, each) for each in weeks)
    small = survey.small_before(week)
    full = [frame for other, frame in zip(weeks, earlier, strict=False) if other not in small]
    manifest = Trends(
        fingerprint=fingerprint,
        weeks=weeks,
        turnover=turnover(posts, (full or earlier)[-1]),
        rising=[astuple(hashtag) for hashtag in rising(posts, pl.concat(earlier))],
        changes=_changes(survey, weeks) if all(map(survey.indexed, weeks)) else [],
    )
    return writer.publish(TRENDS, manifest, lambda: Survey(survey.workspace).wanted_trends(week))


def _changes(survey: Survey, weeks: list[Week]) -> list[HashtagChange]:
    sample = hashtag_sample(encoded_posts(survey, [weeks[:-1], weeks[-1:]]), survey.settings.change)
    ranking = may_leave(rank(sample, Contextual(of_means)))
    leading = ranking.filter(pl.int_range(pl.len()).over("status") < _LISTED)
    return [HashtagChange(**row) for row in leading.iter_rows(named=True)]
