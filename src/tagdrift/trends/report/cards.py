"""What the report shows of a story: its chart, its posts and its company."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from statistics import fmean

import polars as pl

from tagdrift.posts.words import words_of
from tagdrift.reports.quotes import Quote, quotes_of
from tagdrift.trends.corpus import CorpusTrends, WeekOfPosts
from tagdrift.trends.counting import period_start
from tagdrift.trends.kinds import DOWN, MOVED
from tagdrift.trends.limits import DAYS_IN, USUAL_DAYS
from tagdrift.trends.network import hashtag_totals, used_together
from tagdrift.trends.report.charts import Bar, history_chart, sparkline
from tagdrift.trends.report.stories import Story

_COMPANIONS, _WORDS_SHOWN = 6, 6
_WEEKS_HELD = 8


@dataclass(frozen=True)
class Card:
    story: Story
    title: str
    anchor: str
    peak: Bar  # within the story
    usual: float | None  # its authors in a period before: the most if it fell, or else the mean
    chart: str
    sparkline: str
    quotes: list[Quote]
    quotes_before: list[Quote]  # of one that moved
    companions: list[tuple[str, int]]  # each with the authors who used both


class Cards:
    """It keeps those that it has made, for the report's tables and figures."""

    def __init__(
        self, trends: CorpusTrends, week_of: Callable[[int], WeekOfPosts], sign: str
    ) -> None:
        """`week_of` gives each of the weeks that `trends` was made from, as it was written."""
        self._trends, self._sign = trends, sign
        self._posts = lru_cache(_WEEKS_HELD)(lambda number: week_of(number).posts)
        self.made: list[Card] = []

    def name(self, hashtag: str) -> str:
        return self._sign + self._trends.spellings.get(hashtag, hashtag)

    def of(self, story: Story) -> Card:
        is_tagged, days = story.trends is self._trends, DAYS_IN[story.trends.by]
        bars = self.bars(story)
        words = [story.term, *story.alike][:_WORDS_SHOWN]
        title = self.name(story.term) if is_tagged else ", ".join(words)
        before = _before(story)
        usual = [bar.authors for bar in bars if before[0] <= bar.start <= before[1]]
        label = title if is_tagged else f"“{story.term}”"
        has_moved, has_fallen = story.kind == MOVED, story.kind in DOWN
        quoted = before if has_fallen else (story.first, story.last)
        card = Card(
            story=story,
            title=title,
            anchor=f"story-{len(self.made) + 1}",
            peak=max(
                (bar for bar in bars if story.first <= bar.start <= story.last),
                key=lambda bar: bar.authors,
            ),
            usual=(max(usual) if has_fallen else fmean(usual)) if usual else None,
            chart=history_chart(f"Authors a {story.trends.by}: {label}", bars, days),
            sparkline=sparkline(bars, days),
            quotes=self.quotes(story, *quoted, count=2 if has_moved else 3),
            quotes_before=self.quotes(story, *before, count=2) if has_moved else [],
            companions=self._companions(story, *quoted) if is_tagged else self._tagging(story),
        )
        self.made.append(card)
        return card

    def bars(self, story: Story) -> list[Bar]:
        """With the weeks that the report's first period is compared with."""
        trends = story.trends
        authors = dict(trends.counts.filter(hashtag=story.term)["start", "authors"].rows())
        starts = trends.starts(trends.since - timedelta(USUAL_DAYS))
        marked = {start for start in starts if story.first <= start <= story.last}
        if not story.kind:
            marked = set(trends.rows.filter(hashtag=story.term)["start"])
        return [Bar(start, authors.get(start, 0), start in marked) for start in starts]

    def quotes(self, story: Story, first: date, last: date, count: int) -> list[Quote]:
        """The most typical posts, of those periods."""
        subjects = story.trends.subjects
        if not len(sample := subjects.sample(story.term, first, last)):
            return []
        vectors = subjects.vectors(sample)
        places = subjects.places(sample).with_columns(typical=vectors @ vectors.mean(axis=0))
        posts = pl.concat(
            self._posts(number).join(some, on="post")
            for (number,), some in sorted(places.partition_by("week", as_dict=True).items())
        )
        term = self._sign * (story.trends is self._trends) + story.term
        return quotes_of(posts.sort(-pl.col("typical"), "created_at"), term, count)

    def _companions(self, story: Story, first: date, last: date) -> list[tuple[str, int]]:
        has_it = pl.col("hashtags").list.contains(story.term)
        is_then = period_start(self._trends.by).is_between(first, last)
        numbers = self._trends.weeks_with(story.term, first, last)
        if not numbers:
            return []
        posts = pl.concat(self._posts(number).filter(has_it, is_then) for number in numbers)
        pairs = used_together(posts, story.term).filter(pl.col("authors") > 1).head(_COMPANIONS)
        return [(self.name(other), authors) for other, authors in pairs["other", "authors"].rows()]

    def _tagging(self, story: Story) -> list[tuple[str, int]]:
        """The hashtags of the posts that have at least two of a subject's words."""
        (number,) = story.trends.weeks_with(story.term, story.first, story.last)
        shared = words_of(pl.col("text")).list.set_intersection([story.term, *story.alike])
        totals = hashtag_totals(self._posts(number).filter(shared.list.len() > 1))
        leading = totals.sort("authors", "posts", descending=True, maintain_order=True)
        rows = leading.head(_COMPANIONS)["hashtag", "authors"].rows()
        return [(self.name(hashtag), authors) for hashtag, authors in rows]


def _before(story: Story) -> tuple[date, date]:
    """The days of its usual use. One that is gone may have been silent for weeks by then."""
    end = story.first
    if story.kind == "gone":
        uses = story.trends.counts.filter(pl.col("start") < end, hashtag=story.term)
        end = max(uses["start"]) + timedelta(DAYS_IN[story.trends.by])
    return end - timedelta(USUAL_DAYS), end - timedelta(1)
