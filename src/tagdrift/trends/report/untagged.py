"""Subjects that rose with no hashtag of their own, as when each account tags a storm its own way.

The words of the posts that have no rising hashtag are counted and judged as hashtags are.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date

import polars as pl

from tagdrift.posts.words import words_of
from tagdrift.trends.corpus import CorpusTrends, WeekOfPosts
from tagdrift.trends.counting import period_start
from tagdrift.trends.kinds import IS_UP
from tagdrift.trends.report.stories import Story, by_subject

_MOST_POSTS = 20_000  # of a week
_WORD = r"^\p{L}{4,30}$"
_WORDS_IN_FULL = 600  # of an author in a week
_FEWEST_WORDS, _MOST_TESTED = 3, 40


def untagged_subjects(weeks: Iterable[WeekOfPosts], hashtags: CorpusTrends) -> list[Story]:
    """The weightiest first. Each is its leading word's story, with the others as `alike`."""
    if not hashtags.weeks_with_vectors:
        return []
    risen = hashtags.rows.filter(IS_UP)
    as_words = (replace(week, posts=_words(week.posts, risen, hashtags)) for week in weeks)
    words = CorpusTrends(as_words, "week", hashtags.since, _WORDS_IN_FULL)
    by_week = words.changes_in_use.filter(IS_UP).partition_by("start", as_dict=True)
    found = (story for (start,), rows in by_week.items() for story in _subjects(words, start, rows))
    return sorted(found, key=lambda story: -story.weight)


def _words(posts: pl.DataFrame, risen: pl.DataFrame, hashtags: CorpusTrends) -> pl.DataFrame:
    some = posts.gather_every(posts.height // _MOST_POSTS + 1)
    uses = some.select("post", start=period_start(hashtags.by), hashtag="hashtags")
    explained = uses.explode("hashtag").join(risen, on=["start", "hashtag"], how="semi")
    words = words_of(pl.col("text").str.replace_all(r"@\w+", " "))
    return (
        some.join(explained, on="post", how="anti", maintain_order="left")
        .with_columns(hashtags=words.list.filter(pl.element().str.contains(_WORD)).list.unique())
        .filter(pl.col("hashtags").list.len() > 0)
        .drop("spellings")
    )


def _subjects(words: CorpusTrends, start: date, rows: pl.DataFrame) -> Iterator[Story]:
    scores = dict(rows.head(_MOST_TESTED)["hashtag", "score"].rows())
    stories = (
        Story(word, words, "rising", start, start, start, score) for word, score in scores.items()
    )
    for story in by_subject(stories):
        if len(its_words := [story.term, *story.alike]) >= _FEWEST_WORDS:
            yield replace(story, weight=sum(scores[word] for word in its_words))
