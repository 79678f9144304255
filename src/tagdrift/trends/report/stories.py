"""From the rows of single periods to stories, and the leading ones of each stretch of time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import polars as pl

from tagdrift.trends.corpus import CorpusTrends
from tagdrift.trends.counting import FEWEST_AUTHORS
from tagdrift.trends.limits import DAYS_IN
from tagdrift.trends.subjects import Likeness, has_subject

_LONGEST_LULL = 3  # periods from one row of a story to its next
_MOST_STRETCHES = 14
_STRETCHES = {"1d": "%-d %b %Y", "1w": "Week of %-d %b %Y", "1mo": "%B %Y", "1y": "%Y"}
_ALIKE = 0.7


@dataclass(frozen=True)
class Story:
    """What one hashtag, or one word, did in some periods."""

    term: str
    trends: CorpusTrends  # those of the hashtags, or those of the words
    kind: str | None
    first: date  # the start of its first period, and of its last
    last: date
    sharpest: date = date.min  # the start of the period with its highest `score`
    score: float = 0
    weight: float = 0  # all its scores, so that a lasting story is ahead of a day's occasion
    alike: tuple[str, ...] = ()  # the others that rose with it, on its subject

    @property
    def last_day(self) -> date:
        return self.last + timedelta(DAYS_IN[self.trends.by] - 1)


def stories_in(rows: pl.DataFrame, trends: CorpusTrends) -> list[Story]:
    """The weightiest first."""
    start, score = pl.col("start"), pl.col("score")
    is_another = start.diff() > timedelta(_LONGEST_LULL * DAYS_IN[trends.by])
    runs = (
        rows.sort("start")
        .with_columns(run=is_another.fill_null(False).cum_sum().over("hashtag"))
        .group_by("hashtag", "run")
        .agg(
            pl.col("kind").first(),
            start.min(),
            start.max().alias("last"),
            start.sort_by(score).last().alias("sharpest"),
            score.max(),
            weight=score.sum(),
        )
        .sort(-pl.col("weight"), "hashtag", "start")
    )
    return [Story(term, trends, *rest) for term, _, *rest in runs.rows()]


def by_subject(stories: Iterable[Story]) -> list[Story]:
    """Each takes in the later ones of its subject and time, as #SOTU does #StateOfTheUnion."""
    leaders, subjects = list[Story](), []
    for story in stories:
        source = story.trends.subjects
        sample, vectors = source.sample(story.term, story.first, story.last), None
        if len(sample) >= FEWEST_AUTHORS:
            centred = source.vectors(sample) - source.centre(
                story.first - timedelta(weeks=8), story.last
            )
            vectors = centred if has_subject(centred) else None
        for place, (leader, subject) in enumerate(zip(leaders, subjects, strict=True)):
            overlaps = story.first <= leader.last and leader.first <= story.last
            if (
                overlaps
                and vectors is not None
                and subject is not None
                and Likeness.of(subject, vectors).cosine >= _ALIKE
            ):
                leaders[place] = replace(leader, alike=(*leader.alike, story.term))
                break
        else:
            leaders.append(story)
            subjects.append(vectors)
    return leaders


def stretches(starts: Sequence[date], shortest: str) -> Iterator[tuple[str, date, date]]:
    """The periods in days, weeks, months or years: each one's name, first start and last."""
    periods = pl.DataFrame({"start": starts})
    for length in list(_STRETCHES)[list(_STRETCHES).index(shortest) :]:
        # A week belongs to the month of its Thursday.
        middle = pl.col("start") + timedelta(3 * (shortest == "1w"))
        groups = periods.group_by(middle.dt.truncate(length).alias("stretch"), maintain_order=True)
        found = groups.agg(first=pl.col("start").min(), last=pl.col("start").max())
        if found.height <= _MOST_STRETCHES:
            break
    yield from found.with_columns(pl.col("stretch").dt.strftime(_STRETCHES[length])).rows()
