"""A sample of each word's usages in two periods, and the words ranked by how much they changed.

Hashtags are words too: each post that has one is a usage, and its stored vector is the usage's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from tagdrift.digests import text_hashes
from tagdrift.neural.inputs import EARLIER, LATER
from tagdrift.posts.schema import who_wrote
from tagdrift.trends.distances import Statistic, Statistics, corrected, of_means, permutation_test
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.popularity import authors_behind, may_be_named
from tagdrift.trends.surprise import FOLD, SURPRISING, surprise

STATUS = pl.Enum(["scored", "new", "gone", "rising", "falling", "rare", "absent"])

_STATISTICS = pl.Schema({"score": pl.Float64, "p_value": pl.Float64, "raw_p_value": pl.Float64})


@dataclass(frozen=True)
class Sample:
    """The usages that stand for each word: bounded, seeded, and equally many of each period."""

    counts: pl.DataFrame  # each `word`'s `earlier` and `later` usages, and their `authors`
    usages: pl.DataFrame  # ordered by `word` and `period`
    options: ChangeOptions

    @property
    def sizes(self) -> tuple[int, int]:
        """Of the two periods, in any one unit."""
        return 1, 1

    @cached_property
    def rows(self) -> dict[str, slice]:
        """Where the usages of each word that has enough are."""
        sizes = self.usages.group_by("word", maintain_order=True).len()
        ends = sizes.with_columns(end=pl.col("len").cum_sum())
        return {word: slice(end - size, end) for word, size, end in ends.rows()}


AnySample = TypeVar("AnySample", bound=Sample)


class Scores(NamedTuple):
    """For each word of the sample's `rows`. Higher means more change."""

    scores: Statistics
    p_values: Statistics | None  # before correction. None if shuffling is no test of this score
    notes: Sequence[str] | None = None  # what moved, in words


def random_keys(names: Sequence[str], seed: int) -> pl.Series:
    """Sort keys for a random order in which a name's place does not depend on the others."""
    return pl.Series(np.asarray(text_hashes(f"{seed} {name}" for name in names)))


def count_usages(usages: pl.DataFrame) -> pl.DataFrame:
    earlier, later = ((pl.col("period") == period).sum() for period in (EARLIER, LATER))
    return usages.group_by("word").agg(earlier=earlier, later=later, authors=authors_behind())


def draw_usages(usages: pl.DataFrame, counts: pl.DataFrame, options: ChangeOptions) -> pl.DataFrame:
    size = pl.min_horizontal("earlier", "later", options.usages)
    sizes = counts.select("word", size=size).filter(pl.col("size") >= options.fewest_usages)
    with_sizes = usages.join(sizes, on="word", maintain_order="left")
    ordered = with_sizes.sort("word", "period", "random_key", maintain_order=True)
    is_drawn = pl.int_range(pl.len()).over("word", "period") < pl.col("size")
    return ordered.filter(is_drawn).drop("size")


def permutation_scores(sample: Sample, measure: Callable[[str], Statistic]) -> Scores:
    """What shuffled periods would score is taken off: sampling noise, and the word's breadth."""
    words, latest = list(sample.rows), lru_cache(maxsize=1)(measure)
    sizes = [rows.stop - rows.start for rows in sample.rows.values()]
    seed = sample.options.seed
    result = permutation_test(lambda n, splits: latest(words[n])(splits), sizes, seed)
    return Scores(result.scores - result.by_chance * sample.options.less_chance, result.p_values)


def rank(sample: AnySample, scorer: Callable[[AnySample], Scores]) -> pl.DataFrame:
    """`word`, `score`, `p_value`, `raw_p_value`, `status`, the sample's counts, and any `moved`."""
    statistics, notes = _STATISTICS.to_frame(), None
    if sample.rows:
        scores, raw, notes = scorer(sample)
        tests = [[None] * len(scores)] * 2 if raw is None else [corrected(raw), raw]
        columns = dict(zip(_STATISTICS, [scores, *tests], strict=True))
        statistics = pl.DataFrame(columns, _STATISTICS)
    named = statistics.with_columns(word=pl.Series(list(sample.rows), dtype=pl.String))
    moved = [] if notes is None else [pl.Series("moved", notes, pl.String)]
    scored = named.with_columns(moved).drop_nans("score")
    earlier, later = pl.col("earlier"), pl.col("later")
    status = (
        pl.when(pl.col("score").is_not_null()).then(pl.lit("scored"))
        .when(earlier + later == 0).then(pl.lit("absent"))
        .when(earlier == 0).then(pl.lit("new"))
        .when(later == 0).then(pl.lit("gone"))
        .when(_has_leapt(later, earlier, *sample.sizes[::-1])).then(pl.lit("rising"))
        .when(_has_leapt(earlier, later, *sample.sizes)).then(pl.lit("falling"))
        .otherwise(pl.lit("rare"))
    )  # fmt: skip
    return (
        sample.counts.join(scored, on="word", how="left")
        .with_columns(status=status.cast(STATUS))
        .select("word", *_STATISTICS, "status", earlier, later, "authors", "^moved$")
        .sort("status", -pl.col("score"), -(earlier + later).cast(pl.Int64), "word")
    )


def _has_leapt(count: pl.Expr, other: pl.Expr, size: int, other_size: int) -> pl.Expr:
    """Whether its share of one period is far above that of the other."""

    def score(columns: Sequence[pl.Series]) -> pl.Series:
        return pl.Series(surprise(columns[0], size, columns[1], other_size))

    is_surprising = pl.map_batches([count, other], score, pl.Float64) >= SURPRISING
    return is_surprising & (count / size >= FOLD * other / other_size)


def shareable(ranking: pl.DataFrame) -> pl.DataFrame:
    """The rows that may be shown outside the workspace."""
    return ranking.filter(may_be_named("word")).drop("authors")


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

    # The products are small: threads gain nothing, and on a busy machine wait for each other.
    with threadpool_limits(1, "blas"):
        return rank(sample, partial(permutation_scores, measure=measure))


def hashtag_sample(weeks: Sequence[EncodedPosts], options: ChangeOptions) -> Sample:
    """The most used hashtags of both periods, and the most used of those that one all but lacks."""
    uses = pl.concat(
        week.posts.select(
            word="hashtags",
            period=week.period,
            author=who_wrote(),
            random_key=random_keys(week.posts["id"].to_list(), options.seed),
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
        count_usages(uses)
        .filter(size >= options.fewest_usages)
        .sort(size, "word", descending=[True, False])
        .filter(pl.int_range(pl.len()).over(is_scored, earlier > 0, later > 0) < options.words)
    )
    return Sample(counts, draw_usages(uses, counts, options), options)


def post_vectors(weeks: Sequence[EncodedPosts], usages: pl.DataFrame) -> NDArray[np.float16]:
    return np.array([weeks[week].vectors[row] for week, row in usages["week", "row"].rows()])
