"""Weeks of steady hashtags by many authors, into which trends are planted."""

import random
from datetime import date, timedelta

import numpy as np
import polars as pl

from tagdrift.posts.schema import POST
from tagdrift.trends.corpus import CorpusTrends, WeekOfPosts
from tagdrift.weeks import Week

FIRST, STEADY, AUTHORS = Week("2021-W01"), 8, 400


def uses(hashtag, counts, topic=None, days=7, first=0):
    """`counts` has its authors in each period of so many days, from the period `first` on."""
    draw = random.Random(f"{hashtag} {first}")
    return [
        {
            "created_at": FIRST.start + timedelta(days * (period + draw.random())),
            "author": f"writer{author}",
            "hashtags": [hashtag],
            "topic": hashtag if topic is None else topic,
        }
        for period, count in enumerate(counts, first)
        for author in draw.sample(range(AUTHORS), count)
    ]


def steady(periods, days=7, first=0):
    """Poisson counts about 25."""
    counts = np.random.default_rng(first).poisson(25, (STEADY, periods)).tolist()
    return [
        post for n, row in enumerate(counts) for post in uses(f"steady{n}", row, None, days, first)
    ]


def week_of(posts):
    """A post's vector lies around its topic's direction."""
    frame = pl.DataFrame(posts, {**POST, "topic": pl.String}).sort("created_at")
    around = {
        topic: np.random.default_rng(list(topic.encode())).normal(size=32)
        for topic in frame["topic"].unique()
    }
    vectors = np.random.default_rng(0).normal([around[topic] for topic in frame["topic"]])
    return WeekOfPosts(
        0, frame.drop("spellings").with_row_index("post"), vectors.astype(np.float16)
    )


def trends_of(posts, by="week"):
    return CorpusTrends([week_of(posts)], by, date.min)


def kinds_in(posts, by="week"):
    return set(trends_of(posts, by).rows["hashtag", "period", "kind"].rows())
