"""Hashtags as words: each post that has one is a usage, and its stored vector is the usage's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.posts.schema import who_wrote
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.periods import Period, lots
from tagdrift.trends.sample import Reading, Sample, count, draw


@dataclass(frozen=True)
class EncodedPosts:
    """One week's."""

    period: int
    posts: pl.DataFrame
    vectors: NDArray[np.float16]


def hashtag_sample(
    weeks: Sequence[EncodedPosts], options: ChangeOptions, periods: Sequence[Period] = ()
) -> Sample:
    """The most used hashtags of both periods, and the most used of those that one all but lacks."""
    uses = pl.concat(
        week.posts.select(
            word="hashtags",
            period=week.period,
            author=who_wrote(),
            lot=lots(week.posts["id"].to_list(), options.seed),
            week=number,
            row=pl.int_range(pl.len()),
        ).explode("word")
        for number, week in enumerate(weeks)
    )
    earlier, later = pl.col("earlier"), pl.col("later")
    is_scored = pl.min_horizontal(earlier, later) >= options.fewest_usages
    size = (
        pl.when(is_scored)
        .then(pl.min_horizontal(earlier, later))
        .otherwise(pl.max_horizontal(earlier, later))
    )
    counts = (
        count(uses)
        .filter(size >= options.fewest_usages)
        .sort(size, "word", descending=[True, False])
        .filter(pl.int_range(pl.len()).over(is_scored, earlier > 0, later > 0) < options.words)
    )
    drawn = draw(uses, counts, options)
    starts = np.cumsum([0, *(week.posts.height for week in weeks)])
    texts = pl.concat(week.posts["text"] for week in weeks)
    places = starts[drawn["week"].to_numpy()] + drawn["row"].to_numpy()

    def stored(usages: pl.DataFrame, _reading: Reading) -> NDArray[np.float16]:
        return np.array([weeks[week].vectors[row] for week, row in usages["week", "row"].rows()])

    return Sample(
        periods, counts, drawn.with_columns(text=texts[places], start=0, end=0), options, stored
    )
