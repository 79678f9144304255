"""Hashtags as words: each post that has one is a usage, and its stored vector is the usage's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.posts.schema import who_wrote
from tagdrift.trends import ranking
from tagdrift.trends.distances import Statistic, of_means
from tagdrift.trends.options import ChangeOptions


@dataclass(frozen=True)
class EncodedPosts:
    """One week's."""

    period: int
    posts: pl.DataFrame
    vectors: NDArray[np.float16]


def rank_hashtags(weeks: Sequence[EncodedPosts], options: ChangeOptions) -> pl.DataFrame:
    """By how far the mean vector of their posts moved."""
    sample = hashtag_sample(weeks, options)

    def measure(hashtag: str) -> Statistic:
        vectors = post_vectors(weeks, sample.usages[sample.rows[hashtag]])
        return of_means(vectors.astype(np.float32))

    return ranking.rank(sample, partial(ranking.permutation_scores, measure=measure))


def hashtag_sample(weeks: Sequence[EncodedPosts], options: ChangeOptions) -> ranking.Sample:
    """The most used hashtags of both periods, and the most used of those that one all but lacks."""
    uses = pl.concat(
        week.posts.select(
            word="hashtags",
            period=week.period,
            author=who_wrote(),
            random_key=ranking.random_keys(week.posts["id"].to_list(), options.seed),
            week=number,
            row=pl.int_range(pl.len()),
        ).explode("word")
        for number, week in enumerate(weeks)
    )
    earlier, later = pl.col("earlier"), pl.col("later")
    fewer, more = pl.min_horizontal(earlier, later), pl.max_horizontal(earlier, later)
    is_scored = fewer >= options.fewest_usages
    size = pl.when(is_scored).then(fewer).otherwise(more)
    counts = (
        ranking.count_usages(uses)
        .filter(size >= options.fewest_usages)
        .sort(size, "word", descending=[True, False])
        .filter(pl.int_range(pl.len()).over(is_scored, earlier > 0, later > 0) < options.words)
    )
    return ranking.Sample(counts, ranking.draw_usages(uses, counts, options), options)


def post_vectors(weeks: Sequence[EncodedPosts], usages: pl.DataFrame) -> NDArray[np.float16]:
    return np.array([weeks[week].vectors[row] for week, row in usages["week", "row"].rows()])
