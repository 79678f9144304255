"""What a study's posts are like, and how their hashtags turn over from month to month."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from statistics import fmean

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.evaluation.buckets import Bucket
from tagdrift.posts.schema import who_wrote
from tagdrift.trends.popularity import most_used
from tagdrift.weeks import Week

_LEADING = 4
# A month of fewer days has fewer hashtags, which would look like turnover.
_DAYS_OF_A_MONTH = 14


@dataclass(frozen=True)
class BucketFacts:
    training_posts: int
    test_posts: int
    hashtags: int  # distinct, in its training weeks
    leading: list[str]  # of those that enough authors used


@dataclass(frozen=True)
class CorpusStatistics:
    statistics: dict[str, int | float]
    buckets: list[BucketFacts]
    months: list[str]
    overlap: NDArray[np.float64]  # the share of the row's hashtags that the column's month has

    @property
    def overlap_after(self) -> dict[int, float]:
        """The mean share of a month's hashtags that were in use so many calendar months before."""
        numbers = np.array(self.months, "datetime64[M]").astype(int)
        lags = np.subtract.outer(numbers, numbers)
        found = np.unique(lags[lags > 0]).tolist()
        return {lag: float(self.overlap[lags == lag].mean()) for lag in found}


def describe(
    buckets: Sequence[Bucket], posts_of: Callable[[Week], pl.DataFrame]
) -> CorpusStatistics:
    """Holds one bucket in memory at a time."""
    totals: Counter[str] = Counter()
    authors: set[str] = set()
    by_month: defaultdict[str, set[str]] = defaultdict(set)
    facts, weekly_hashtags = [], []
    for bucket in buckets:
        train, test = ([posts_of(week) for week in weeks] for weeks in (bucket.train, bucket.test))
        for posts in chain(train, test):
            uses = posts.select(
                month=pl.col("created_at").dt.strftime("%Y-%m"), hashtag="hashtags"
            ).explode("hashtag")
            totals.update(
                posts=posts.height,
                words=int(posts["text"].str.count_matches(r"\S+").sum()),
                uses=uses.height,
                letters=int(uses["hashtag"].str.len_chars().sum()),
            )
            authors.update(posts.select(who_wrote()).to_series().drop_nulls().unique())
            weekly_hashtags.append(uses["hashtag"].n_unique())
            for month, hashtag in uses.unique().iter_rows():
                by_month[month].add(hashtag)
        seen = pl.concat(train)
        hashtags = seen["hashtags"].explode().n_unique()
        tested = sum(posts.height for posts in test)
        facts.append(BucketFacts(seen.height, tested, hashtags, most_used(seen, _LEADING)))

    statistics = {
        "Weeks": len(weekly_hashtags),
        "Posts": totals["posts"],
        **({"Authors": len(authors)} if authors else {}),
        "Posts a week": round(totals["posts"] / len(weekly_hashtags)),
        "Distinct hashtags": len(set().union(*by_month.values())),
        "Distinct hashtags a week": round(fmean(weekly_hashtags)),
        "Hashtags a post": totals["uses"] / totals["posts"],
        "Words a post": totals["words"] / totals["posts"],
        "Characters a hashtag": totals["letters"] / totals["uses"],
    }
    months = [month for month in _whole_months(buckets) if month in by_month]
    sets = [by_month[month] for month in months]
    overlap = np.array([[len(row & column) / len(row) for column in sets] for row in sets])
    return CorpusStatistics(statistics, facts, months, overlap)


def _whole_months(buckets: Sequence[Bucket]) -> list[str]:
    weeks = (week for bucket in buckets for week in (*bucket.train, *bucket.test))
    days = Counter(f"{week.start + timedelta(day):%Y-%m}" for week in weeks for day in range(7))
    return sorted(month for month, count in days.items() if count >= _DAYS_OF_A_MONTH)
