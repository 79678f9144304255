"""The ranker's training set: a window's newest posts, with features from the time before them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import Queries
from tagdrift.methods.options import LearnedOptions
from tagdrift.methods.ranker.candidates import Candidates, FeatureExtractor, FeatureMatrix
from tagdrift.methods.ranker.features.feature import Positions
from tagdrift.methods.ranker.features.state import FeatureState, runs
from tagdrift.methods.ranker.model import NEGATIVE_SAMPLING

FEWEST_POSTS = 150

# It learns both to look a week ahead and to look a day ahead.
_WEEKS, _POSTS_OF_WEEKS = 4, 5_000
_DAYS, _POSTS_OF_DAYS = 3, 1_500
_DAYS_AMONG = 14  # the busiest of the last so many
_ANONYMOUS_PERCENT = 35  # these lose their author, so that one model serves both kinds of request


@dataclass(frozen=True)
class Examples:
    features: FeatureMatrix
    is_used: NDArray[np.bool_]
    feature_names: list[str]


def training_examples(state: FeatureState, options: LearnedOptions) -> Examples | None:
    """None if the history is too short to learn from."""
    if not (splits := _latest_splits(state)):
        return None
    parts = [part for start, posts in splits for part in _examples(state, options, start, posts)]
    is_used = np.concatenate([part.is_used for part in parts])
    if is_used.all() or not is_used.any():
        return None
    return Examples(np.vstack([part.features for part in parts]), is_used, parts[0].feature_names)


def _latest_splits(state: FeatureState) -> list[tuple[int, Positions]]:
    """Where the newest weeks hold too few posts, those of the last week that had enough."""
    for end in range(len(state.full_weeks), 0, -1):
        splits = list(_splits(state, state.full_weeks[:end]))
        if len({post for _, posts in splits for post in posts.tolist()}) >= FEWEST_POSTS:
            return splits
    return []


def _splits(state: FeatureState, weeks: list[range]) -> Iterator[tuple[int, Positions]]:
    """Each week or day to learn from: its first post, and a sample of its posts."""
    day, end = state.days.astype(int), weeks[-1].stop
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
            ids = state.posts["id"][span.start : span.stop]
            yield span.start, span.start + np.sort(_hashes(ids).argsort()[: posts // len(spans)])


def _examples(
    state: FeatureState, options: LearnedOptions, start: int, at: Positions
) -> list[Examples]:
    posts = state.posts[at]
    keeps_author = pl.Series(_hashes(posts["id"]) % 100 >= _ANONYMOUS_PERCENT)
    posts = posts.with_columns(
        pl.when(keeps_author).then(pl.col("author", "author_id")).name.keep()
    )
    queries = Queries.of(posts, state.search.vectors(at).astype(np.float16))

    def labelled(candidates: Candidates) -> Examples:
        pairs = posts.select("id", "hashtags")[candidates.pairs["query"]].hstack(candidates.pairs)
        is_used = pairs.select(pl.col("hashtag").is_in(pl.col("hashtags"))).to_series().to_numpy()
        kept = is_used | (_hashes(pairs["id"] + pairs["hashtag"]) % NEGATIVE_SAMPLING == 0)
        return Examples(candidates.features[kept], is_used[kept], candidates.feature_names)

    extractor = FeatureExtractor(state.before(start), options.evidence, options.neighbours)
    return extractor.map_batches(queries, labelled)


def _hashes(names: pl.Series) -> NDArray[np.uint64]:
    """For sampling by hash, so that adding or removing one post changes no other's draw."""
    return names.hash().to_numpy()
