"""The report: the leading stories of each stretch of time, or some hashtags' own histories."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import polars as pl

from tagdrift.reports.files import HtmlReport
from tagdrift.reports.pages import render
from tagdrift.reports.quotes import Quote
from tagdrift.trends.corpus import CorpusTrends, WeekOfPosts
from tagdrift.trends.kinds import IS_DOWN, IS_UP, MOVED
from tagdrift.trends.limits import DAYS_IN, USUAL_DAYS
from tagdrift.trends.report.cards import Card, Cards
from tagdrift.trends.report.charts import pair_chart
from tagdrift.trends.report.stories import Story, by_subject, stories_in, stretches
from tagdrift.trends.report.untagged import untagged_subjects

_FEWEST_LEADERS, _LEADERS_IN_ALL = 3, 12  # of a stretch, and of a report with few stretches
_GROUPED, _ALSO_NAMED = 30, 8  # of a stretch
_SHOWN = 6  # of the successions, of those that moved, and of those that fell
_PARTS = re.compile(r"(?<=[a-z_])(?=[A-Z0-9])")  # where a long hashtag may break a line


@dataclass(frozen=True)
class Stretch:
    name: str
    leaders: list[Card]
    untagged: list[Card]
    others: list[str]


@dataclass(frozen=True)
class Succession:
    earlier: str
    later: str
    start: date
    similarity: float
    chart: str
    quotes: tuple[list[Quote], list[Quote]]


class TrendsReport:
    def __init__(
        self, trends: CorpusTrends, week_of: Callable[[int], WeekOfPosts], sign: str
    ) -> None:
        """`week_of` gives each of the weeks that `trends` was made from, as it was written."""
        self._trends, self._week_of = trends, week_of
        self._cards = Cards(trends, week_of, sign)
        self._starts = trends.starts(trends.since)

    def of_leaders(self) -> HtmlReport:
        trends, rows = self._trends, self._trends.rows
        parts = {
            "stretches": list(self._stretches()),
            "moved": self._leading(rows.filter(kind=MOVED)),
            "fallen": self._leading(rows.filter(IS_DOWN)),
        }
        tagged = [card.story for card in self._cards.made if card.story.trends is trends]
        hashtags = list(dict.fromkeys(story.term for story in tagged))
        return self._report(parts, rows, hashtags, trends.successions)

    def of_hashtags(self, hashtags: Sequence[str]) -> HtmlReport:
        trends, first, last = self._trends, self._starts[0], self._starts[-1]
        cards = [self._cards.of(Story(hashtag, trends, None, first, last)) for hashtag in hashtags]
        is_theirs = pl.col("earlier").is_in(hashtags) | pl.col("later").is_in(hashtags)
        rows = trends.rows.filter(pl.col("hashtag").is_in(hashtags))
        events = [rows.filter(hashtag=hashtag).rows(named=True) for hashtag in hashtags]
        parts = {"histories": list(zip(cards, events, strict=True))}
        return self._report(parts, rows, hashtags, trends.successions.filter(is_theirs))

    def _stretches(self) -> Iterator[Stretch]:
        trends = self._trends
        risen = stories_in(trends.rows.filter(IS_UP), trends)
        untagged = untagged_subjects(map(self._week_of, trends.weeks_with_vectors), trends)
        found = list(stretches(self._starts, "1w" if trends.by == "week" else "1d"))
        count = max(_FEWEST_LEADERS, _LEADERS_IN_ALL // len(found))
        for name, first, last in found:
            stories = [story for story in risen if first <= story.peak <= last]
            stories = by_subject(stories[:_GROUPED])
            subjects = [story for story in untagged if first <= story.peak <= last]
            if stories or subjects:
                yield Stretch(
                    name,
                    [self._cards.of(story) for story in stories[:count]],
                    [self._cards.of(story) for story in subjects[: count // _FEWEST_LEADERS]],
                    [self._cards.name(story.term) for story in stories[count:][:_ALSO_NAMED]],
                )

    def _leading(self, rows: pl.DataFrame) -> list[Card]:
        """Each hashtag's most surprising period."""
        best = rows.sort(-pl.col("score"), "hashtag", "start").unique(
            "hashtag", keep="first", maintain_order=True
        )
        return [self._cards.of(story) for story in stories_in(best.head(_SHOWN), self._trends)]

    def _succession(self, earlier: str, later: str, start: date, similarity: float) -> Succession:
        cards, reach = self._cards, timedelta(USUAL_DAYS)
        old = Story(earlier, self._trends, None, start - reach, start - timedelta(1))
        new = replace(old, term=later, first=start, last=start + reach)
        names = cards.name(earlier), cards.name(later)
        series = dict(zip(names, map(cards.bars, (old, new)), strict=True))
        before, after = (cards.quotes(each, each.first, each.last, count=1) for each in (old, new))
        chart = pair_chart(series, DAYS_IN[self._trends.by])
        return Succession(*names, start, similarity, chart, (before, after))

    def _report(
        self,
        parts: Mapping[str, object],
        rows: pl.DataFrame,
        hashtags: Sequence[str],
        successions: pl.DataFrame,
    ) -> HtmlReport:
        trends, cards = self._trends, self._cards.made
        leading = successions.head(_SHOWN)["earlier", "later", "start", "similarity"]
        shown = [self._succession(*row) for row in leading.rows()]
        page = render(
            "tagdrift.trends.report",
            "trends.html",
            **dict.fromkeys(["stretches", "moved", "fallen", "histories"], ()) | dict(parts),
            successions=shown,
            by=trends.by,
            first=self._starts[0],
            last=self._starts[-1] + timedelta(DAYS_IN[trends.by] - 1),
            kinds=rows["kind"].value_counts().sort("kind").rows(),
            name=self._cards.name,
            parts_of=_PARTS.split,
        )
        tables = {
            "trends": rows,
            "histories": trends.histories(hashtags),
            "successions": successions,
            "stories": _stories_table(cards),
        }
        figures = {card.anchor: card.chart for card in cards}
        figures |= {f"succession-{place}": each.chart for place, each in enumerate(shown, 1)}
        filled = {name: table.drop("start", strict=False) for name, table in tables.items()}
        return HtmlReport(page, filled, figures)


def _stories_table(cards: Sequence[Card]) -> pl.DataFrame:
    columns = (
        "figure",
        "story",
        "kind",
        "first_day",
        "last_day",
        "peak_authors",
        "score",
        "used_with",
    )
    rows = [
        (
            *(card.anchor, card.title, card.story.kind, card.story.first, card.story.last_day),
            *(card.peak.authors, card.story.score, " ".join(name for name, _ in card.companions)),
        )
        for card in cards
    ]
    return pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)
