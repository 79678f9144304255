"""From the rows of single periods to stories, and the leading ones of each stretch of time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

import polars as pl

from tagdrift.trends.corpus import CorpusTrends
from tagdrift.trends.counting import FEWEST_AUTHORS
from tagdrift.trends.distances import Vectors
from tagdrift.trends.limits import DAYS_IN, USUAL_DAYS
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
    peak: date = date.min  # of the one with most authors
    score: float = 0  # the highest
    weight: float = 0  # more if it lasted, so that news is ahead of a day's occasion
    alike: tuple[str, ...] = ()  # the others that rose with it, on its subject

    @property
    def last_day(self) -> date:
        return self.last + timedelta(DAYS_IN[self.trends.by] - 1)


def stories_in(rows: pl.DataFrame, trends: CorpusTrends) -> list[Story]:
    """The weightiest first."""
    start, authors = pl.col("start"), pl.col("authors")
    is_another = start.diff() > timedelta(_LONGEST_LULL * DAYS_IN[trends.by])
    runs = (
        rows.sort("start")
        .with_columns(run=is_another.fill_null(False).cum_sum().over("hashtag"))
        .group_by("hashtag", "run")
        .agg(
            pl.col("kind", "expected").first(),
            pl.col("score").max(),
            first=start.min(),
            last=start.max(),
            peak=start.get(authors.arg_max()),
        )
    )
    # For how many periods at its height the gain would last, with the four weeks that follow.
    gain = (authors - pl.col("expected")).clip(0)
    lengths = (
        runs.join(trends.counts, on="hashtag")
        .filter(start.is_between("first", pl.col("last") + timedelta(USUAL_DAYS)))
        .group_by("hashtag", "run")
        .agg(length=(gain.sum() / gain.max()).fill_nan(1))
    )
    weighed = (
        runs.join(lengths, on=["hashtag", "run"], how="left")
        .with_columns(weight=pl.col("score") * pl.col("length").fill_null(1))
        .sort(-pl.col("weight"), "hashtag", "first")
    )
    columns = "hashtag", "kind", "first", "last", "peak", "score", "weight"
    return [Story(term, trends, *rest) for term, *rest in weighed[columns].rows()]


def by_subject(stories: Iterable[Story]) -> list[Story]:
    """Each takes in the later ones of its subject and time, as #SOTU does #StateOfTheUnion."""
    leaders: list[tuple[Story, Vectors | None]] = []
    for story in stories:
        vectors = _subject_of(story)
        for place, (leader, subject) in enumerate(leaders):
            overlaps = story.first <= leader.last and leader.first <= story.last
            if overlaps and _are_alike(subject, vectors):
                leaders[place] = replace(leader, alike=(*leader.alike, story.term)), subject
                break
        else:
            leaders.append((story, vectors))
    return [leader for leader, _ in leaders]


def _subject_of(story: Story) -> Vectors | None:
    subjects = story.trends.subjects
    if len(sample := subjects.sample(story.term, story.first, story.last)) < FEWEST_AUTHORS:
        return None
    centre = subjects.centre(story.first - timedelta(2 * USUAL_DAYS), story.last)
    return centred if has_subject(centred := subjects.vectors(sample) - centre) else None


def _are_alike(first: Vectors | None, second: Vectors | None) -> bool:
    return first is not None and second is not None and Likeness.of(first, second).cosine >= _ALIKE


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
