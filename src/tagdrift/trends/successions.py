"""Where one hashtag takes over another's subject."""

from collections.abc import Iterator
from datetime import date
from itertools import product
from math import sqrt

import numpy as np
import polars as pl

from tagdrift.trends.counting import FEWEST_AUTHORS, CountTable, period_name
from tagdrift.trends.distances import Vectors
from tagdrift.trends.limits import DAYS_IN, USUAL_DAYS, By
from tagdrift.trends.popularity import AUTHORS_TO_NAME
from tagdrift.trends.subjects import Likeness, Subjects, has_subject
from tagdrift.trends.surprise import FOLD, SURPRISING, Numbers, surprise

_FOUND = pl.Schema(
    {
        "earlier": pl.String(),
        "later": pl.String(),
        "start": pl.Date(),
        "similarity": pl.Float64(),
        "score": pl.Float64(),
    }
)
_ALIKE = 0.8
_AS_ALIKE = 0.06  # samples of one subject differ by so much
_FEWEST_STEADY = 12  # authors, summed over the periods
_LEAST_TAKEN = 1 / 3  # of the share that the earlier one had
_MOST_TESTED = 100  # of those that fall at a time, and of those that rise


def successions(counts: pl.DataFrame, subjects: Subjects, by: By, since: date) -> pl.DataFrame:
    """A hashtag falls as another rises above it, and their posts are about the same thing.

    An heir keeps the forerunners that it is most like. It is dated where the weeks before
    differ most from those after, so it does look ahead.
    """
    found = pl.DataFrame(list(_candidates(counts, subjects, by, since)), _FOUND, orient="row")
    return (
        found.sort(-pl.col("score"), "start", "earlier", "later")
        .unique(["earlier", "later"], keep="first", maintain_order=True)
        .filter(pl.col("similarity") >= pl.col("similarity").max().over("later") - _AS_ALIKE)
        .filter(pl.col("start") >= since)
        .with_columns(pl.col("similarity", "score").round(2), period=period_name(by))
        .select("earlier", "later", "period", "similarity", "score", "start")
    )


class _UseOverTime:
    """Each hashtag in some periods."""

    def __init__(self, table: CountTable, authors: np.ndarray, periods: slice) -> None:
        sizes, starts = table.periods["size"].to_numpy()[periods], table.starts[periods]
        self.first, self.last = starts[0], starts[-1]
        self.authors, self.size = authors[periods].sum(axis=0), sizes.sum()
        # The median, since a day's occasion neither holds a subject nor takes one over.
        self.share: Numbers = np.median(authors[periods] / sizes[:, None], axis=0)

    def above(self, other: "_UseOverTime") -> dict[int, float]:
        """The hashtags that it has far more of, with their surprise."""
        score = surprise(self.authors, self.size, other.authors, other.size)
        is_above = (self.share > FOLD * other.share) & (self.share * self.size >= _FEWEST_STEADY)
        columns = np.flatnonzero(is_above & (score >= SURPRISING))
        leading = columns[np.argsort(-score[columns], kind="stable")[:_MOST_TESTED]]
        return dict(zip(leading.tolist(), score[leading].tolist(), strict=True))


def _candidates(
    counts: pl.DataFrame, subjects: Subjects, by: By, since: date
) -> Iterator[tuple[str, str, date, float, float]]:
    hashtags = counts.filter(pl.col("authors") >= AUTHORS_TO_NAME)["hashtag"].unique().sort()
    table, usual = CountTable(counts, hashtags), USUAL_DAYS // DAYS_IN[by]
    authors = table.matrix("authors")
    # From earlier on, or one that came just before `since` would be dated at it.
    starts = table.starts
    times = [now for now in range(1, len(starts)) if (since - starts[now]).days <= 2 * USUAL_DAYS]
    for now, reach in product(times, (usual, 2 * usual)):  # some take months
        before = _UseOverTime(table, authors, slice(max(0, now - reach), now))
        after = _UseOverTime(table, authors, slice(now, now + reach))
        fallen, risen = before.above(after), after.above(before)
        pairs = [
            (old, new)
            for old, new in product(fallen, risen)
            if before.share[old] > before.share[new]
            and after.share[new] > max(after.share[old], _LEAST_TAKEN * before.share[old])
        ]
        if not pairs:
            continue
        centre = subjects.centre(before.first, after.last)
        olds = _subjects_of({old for old, _ in pairs}, hashtags, before, subjects, centre)
        news = _subjects_of({new for _, new in pairs}, hashtags, after, subjects, centre)
        for old, new in pairs:
            if old in olds and new in news:
                similarity, score = (
                    Likeness.of(olds[old], news[new]).cosine,
                    sqrt(fallen[old] * risen[new]),
                )
                if similarity >= _ALIKE:
                    yield hashtags[old], hashtags[new], starts[now], similarity, score


def _subjects_of(
    columns: set[int],
    hashtags: pl.Series,
    stretch: _UseOverTime,
    subjects: Subjects,
    centre: Vectors,
) -> dict[int, Vectors]:
    samples = {at: subjects.sample(hashtags[at], stretch.first, stretch.last) for at in columns}
    found = {
        column: subjects.vectors(sample) - centre
        for column, sample in samples.items()
        if len(sample) >= FEWEST_AUTHORS
    }
    return {column: vectors for column, vectors in found.items() if has_subject(vectors)}
