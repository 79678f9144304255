from dataclasses import replace
from datetime import date

import polars as pl
from support.trending_posts import steady, uses, week_of

from tagdrift.trends.corpus import CorpusTrends
from tagdrift.trends.report.cards import Cards
from tagdrift.trends.report.stories import stories_in


def test_a_hashtag_that_is_gone_is_set_against_its_use_and_not_its_silence():
    posts = steady(9) + uses("quiet", [8, 4, 4, 4])
    week = week_of(posts)
    written = week.posts.with_columns(written=pl.lit("So #quiet"), spellings="hashtags")
    week = replace(week, posts=written)
    trends = CorpusTrends([week], "week", date(2021, 1, 4))
    (story,) = stories_in(trends.rows.filter(hashtag="quiet", kind="gone"), trends)
    assert story.first > trends.starts(trends.since)[4]
    assert Cards(trends, lambda _: week, "#").of(story).usual == 8
