"""What the ranker learns from: a window's newest posts, each described from the time before it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import Queries
from tagdrift.methods.options import LearnedOptions
from tagdrift.methods.ranker.candidates import Candidates, Describer, Descriptions
from tagdrift.methods.ranker.features.feature import Places
from tagdrift.methods.ranker.features.state import Past, runs
from tagdrift.methods.ranker.model import WRONG_PER_SAMPLED

FEWEST_POSTS = 150

# It learns both to look a week ahead and to look a day ahead.
_WEEKS, _POSTS_OF_WEEKS = 4, 5_000
_DAYS, _POSTS_OF_DAYS = 3, 1_500
_DAYS_AMONG = 14  # the busiest of the last so many
_UNSIGNED_PERCENT = 35  # these lose their author, so that one model serves both kinds of request


@dataclass(frozen=True)
class Examples:
    evidence: Descriptions
    is_used: NDArray[np.bool_]
    signals: list[str]


def examples_of(past: Past, options: LearnedOptions) -> Examples | None:
    """None if the past is too short to learn from."""
    if not (episodes := _latest_episodes(past)):
        return None
    parts = [part for start, posts in episodes for part in _examples(past, options, start, posts)]
    is_used = np.concatenate([part.is_used for part in parts])
    if is_used.all() or not is_used.any():
        return None
    return Examples(np.vstack([part.evidence for part in parts]), is_used, parts[0].signals)


def _latest_episodes(past: Past) -> list[tuple[int, Places]]:
    """Where the newest weeks hold too few posts, those of the last week that had enough."""
    for end in range(len(past.full_weeks), 0, -1):
        episodes = list(_episodes(past, past.full_weeks[:end]))
        if len({post for _, posts in episodes for post in posts.tolist()}) >= FEWEST_POSTS:
            return episodes
    return []


def _episodes(past: Past, weeks: list[range]) -> Iterator[tuple[int, Places]]:
    """Each week or day to learn from: its first post, and a sample of its posts."""
    day, end = past.days.astype(int), weeks[-1].stop
    days = [
        posts
        for posts in runs(day)
        if day[posts.start] > day[end - 1] - _DAYS_AMONG
        and any(posts.start in week[1:] for week in weeks)  # not a week's first day
    ]
    busiest = sorted(days, key=len)[-_DAYS:]
    # In a window of one week, all that follows its first day stands in for a week.
    ahead = weeks[1:][-_WEEKS:] or [range(posts.start, end) for posts in days[:1]]
    for spans, posts in ((ahead, _POSTS_OF_WEEKS), (busiest, _POSTS_OF_DAYS)):
        for span in spans:
            ids = past.posts["id"][span.start : span.stop]
            yield span.start, span.start + np.sort(_lots(ids).argsort()[: posts // len(spans)])


def _examples(past: Past, options: LearnedOptions, start: int, at: Places) -> list[Examples]:
    posts = past.posts[at]
    is_signed = pl.Series(_lots(posts["id"]) % 100 >= _UNSIGNED_PERCENT)
    posts = posts.with_columns(pl.when(is_signed).then(pl.col("author", "author_id")).name.keep())
    queries = Queries.of(posts, past.search.vectors(at).astype(np.float16))

    def labelled(candidates: Candidates) -> Examples:
        pairs = posts.select("id", "hashtags")[candidates.pairs["query"]].hstack(candidates.pairs)
        is_used = pairs.select(pl.col("hashtag").is_in(pl.col("hashtags"))).to_series().to_numpy()
        kept = is_used | (_lots(pairs["id"] + pairs["hashtag"]) % WRONG_PER_SAMPLED == 0)
        return Examples(candidates.evidence[kept], is_used[kept], candidates.signals)

    describer = Describer(past.before(start), options.evidence, options.neighbours)
    return describer.describe(queries, labelled)


def _lots(names: pl.Series) -> NDArray[np.uint64]:
    """Drawn by name, so that one post coming or going changes no other's lot."""
    return names.hash().to_numpy()
