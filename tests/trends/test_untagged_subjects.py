from dataclasses import replace

import polars as pl
from support.trending_posts import steady, trends_of, uses, week_of

from tagdrift.trends.report.untagged import untagged_subjects


def test_a_subject_with_no_hashtag_of_its_own_is_found_by_its_words():
    storm = [
        post | {"hashtags": [f"town{n}"]} for n, post in enumerate(uses("", [20], "storm", first=4))
    ]
    posts = steady(5) + storm + uses("match", [30], "match", first=4)
    texts = {"storm": "Power outages in this storm", "match": "Great final score tonight"}
    week = week_of(posts)
    text = pl.col("topic").replace_strict(texts, default="Nothing much in this one")
    week = replace(week, posts=week.posts.with_columns(text=text, spellings="hashtags"))
    (found,) = untagged_subjects([week], trends_of(posts))
    assert {found.term, *found.alike} == {"power", "outages", "storm"}
