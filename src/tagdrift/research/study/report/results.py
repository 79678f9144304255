"""All that a study measured, and the comparisons that can fairly be made of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import chain
from statistics import fmean

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.evaluation.bootstrap import Resampled, resample
from tagdrift.evaluation.buckets import Bucket, Setting
from tagdrift.evaluation.estimates import Estimate
from tagdrift.evaluation.options import CUTOFFS, HEADLINE, YARDSTICK
from tagdrift.methods.options import KNN, KNN_DAILY, KNN_LIVE, KNN_METHODS
from tagdrift.posts.schema import who_wrote
from tagdrift.trends.popularity import most_used
from tagdrift.weeks import Week

RETRAINED = ("linear", "classifier", "seq2seq")

OTHER_METRICS = {
    "precision_at_5": "Precision@5",
    "mrr_at_5": "MRR@5",
    "ndcg_at_5": "nDCG@5",
    "recall_at_5_rare": "R@5, rare hashtags",
}

# results.parquet. A score has a row for each setting it belongs to; one of the grid's has none.
SCORES = pl.Schema(
    {
        "part": pl.String(),
        "method": pl.String(),
        "encoder": pl.String(),
        "ranker": pl.String(),
        "neighbours": pl.Int64(),
        "deleted": pl.Float64(),
        "setting": pl.String(),
        "bucket": pl.Int64(),
        "train_weeks": pl.String(),
        "test_week": pl.String(),  # null for held-out posts
        "posts_scored": pl.Int64(),
        **{f"recall_at_{k}": pl.Float64() for k in CUTOFFS},
        **dict.fromkeys(OTHER_METRICS, pl.Float64()),
        "unseen_share": pl.Float64(),
        "recall_at_5_old": pl.Float64(),  # on hashtags that the first bucket had
        "recall_at_5_new": pl.Float64(),
        "new_share": pl.Float64(),
        "update_seconds": pl.Float64(),
        "device": pl.String(),
    }
)

TestSet = int | Week  # a test week, or the number of the bucket whose held-out posts they are

# By method and setting, then by test set: a row for each post, a column for each cut-off.
ByPost = Mapping[tuple[str, Setting], Mapping[TestSet, NDArray[np.float64]]]

_LEADING = 4

# A month of fewer days has fewer hashtags, which would look like turnover.
_DAYS_OF_A_MONTH = 14


def test_sets(buckets: Iterable[Bucket], setting: Setting) -> list[TestSet]:
    if setting is Setting.NON_TEMPORAL:
        return [bucket.number for bucket in buckets]
    return [week for bucket in buckets for week in bucket.test]


class Panel:
    """Methods that were all tested on the same buckets, in percent. The first is the reference."""

    def __init__(self, methods: list[str], buckets: list[Bucket], by_post: ByPost) -> None:
        self.methods, self.buckets = methods, buckets
        self._recall: dict[tuple[str, Setting, int], Resampled] = {}
        for settings in ([Setting.NON_TEMPORAL], [Setting.STATIC, Setting.ADAPTED]):
            tests = test_sets(buckets, settings[0])
            found = [
                (method, setting)
                for method in methods
                for setting in settings
                if by_post.get((method, setting), {}).keys() >= set(tests)
            ]
            weeks = [100 * np.hstack([by_post[key][test] for key in found]) for test in tests]
            columns = ((*key, k) for key in found for k in CUTOFFS)
            self._recall.update(zip(columns, resample(weeks), strict=True))

    def recall(self, method: str, setting: Setting, k: int = 5) -> Estimate | None:
        found = self._recall.get((method, setting, k))
        return found.estimate if found else None

    def gap(self, ours: tuple[str, Setting], theirs: tuple[str, Setting]) -> Estimate | None:
        """The difference in recall@5, which is paired unless NT meets another setting."""
        first, second = self._recall.get((*ours, 5)), self._recall.get((*theirs, 5))
        if not (first and second):
            return None
        if (ours[1] is Setting.NON_TEMPORAL) != (theirs[1] is Setting.NON_TEMPORAL):
            second = Resampled(second.value, second.draws[::-1])  # both were drawn from one seed
        return (first - second).estimate


@dataclass(frozen=True)
class BucketFacts:
    training_posts: int
    test_posts: int
    hashtags: int  # distinct, in its training weeks
    leading: list[str]  # of those that enough authors used


@dataclass(frozen=True)
class CorpusStatistics:
    """What the posts are like, and how their hashtags turn over from month to month."""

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
            months_of_posts = pl.col("created_at").dt.strftime("%Y-%m")
            uses = posts.select(month=months_of_posts, hashtag="hashtags").explode("hashtag")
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


@dataclass(frozen=True)
class Entry:
    """How the report describes a method, or the yardstick under another encoder."""

    parameters: dict[str, str]
    encoder: str | None


@dataclass(frozen=True)
class Results:
    preset: str
    buckets: list[Bucket]
    corpus: CorpusStatistics
    scores: pl.DataFrame
    by_post: ByPost
    entries: dict[str, Entry]
    held_out: float
    max_posts: int | None
    failed: Sequence[str] = ()  # the jobs of this run that did

    def rows(self, part: str = "methods", **wanted: object) -> pl.DataFrame:
        return self.scores.filter(part=part, **wanted)

    def mean(self, part: str = "methods", metric: str = HEADLINE, **wanted: object) -> float | None:
        """In percent, over test weeks of equal weight."""
        values = self.rows(part, **wanted)[metric].drop_nulls().to_numpy()
        return 100 * float(values.mean()) if len(values) else None

    @property
    def test_weeks(self) -> list[Week]:
        return [week for bucket in self.buckets for week in bucket.test]

    @cached_property
    def methods(self) -> list[str]:
        return self.rows()["method"].unique(maintain_order=True).to_list()

    @cached_property
    def distinct_methods(self) -> list[str]:
        """Without `knn` and `knn_text` where they are the yardstick, whose line they would hide."""
        yardstick = self.entries.get(YARDSTICK)
        twins = [method for method in KNN_METHODS if self.entries.get(method) == yardstick]
        return [method for method in self.methods if method not in twins]

    @cached_property
    def refresh_panel(self) -> Panel | None:
        """`knn_daily` and `knn_live` are other protocols, and stand beside weekly `knn` alone."""
        tested = {
            method: found.keys()
            for method in (KNN_DAILY, KNN_LIVE)
            if (found := self.by_post.get((method, Setting.ADAPTED)))
        }
        buckets = [
            bucket
            for bucket in self._covered(KNN)
            if all(weeks >= set(bucket.test) for weeks in tested.values())
        ]
        return Panel([KNN, *tested], buckets, self.by_post) if tested and buckets else None

    @cached_property
    def panels(self) -> list[Panel]:
        """The widest first. A method that covers few buckets is compared on those alone."""
        return self._panels(self.methods)

    @cached_property
    def later_panels(self) -> list[Panel]:
        """Without the first bucket, in which nothing has been adapted yet."""
        spans = ([b for b in panel.buckets if b != self.buckets[0]] for panel in self.panels)
        pairs = zip(self.panels, spans, strict=True)
        return [Panel(panel.methods, later, self.by_post) for panel, later in pairs if later]

    @property
    def fullest_panel(self) -> Panel:
        """The one in which most methods compare."""
        return max(self.panels, key=lambda panel: len(panel.methods))

    @cached_property
    def encoder_panels(self) -> list[Panel]:
        others = self.rows("encoders")["method"].unique(maintain_order=True)
        panels = self._panels([YARDSTICK, *others])
        return [panel for panel in panels if len(panel.methods) > 1] or panels

    def panel_of(self, *methods: str) -> Panel | None:
        panels = (*self.panels, *self.encoder_panels)
        return next((panel for panel in panels if set(methods) <= set(panel.methods)), None)

    def _panels(self, methods: Sequence[str]) -> list[Panel]:
        covered = {method: self._covered(method) for method in methods}
        spans = dict.fromkeys(tuple(buckets) for buckets in covered.values() if buckets)
        return [
            Panel([m for m in methods if set(covered[m]) >= set(span)], list(span), self.by_post)
            for span in sorted(spans, key=len, reverse=True)
        ]

    def _covered(self, method: str) -> list[Bucket]:
        def is_tested(bucket: Bucket, setting: Setting) -> bool:
            return self.by_post.get((method, setting), {}).keys() >= {*test_sets([bucket], setting)}

        settings = Setting.NON_TEMPORAL, Setting.ADAPTED
        return [bucket for bucket in self.buckets if all(is_tested(bucket, s) for s in settings)]
