"""What hashtags' posts are about, by their stored vectors, and the hashtags that moved."""

from collections.abc import Iterator, Mapping
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.trends.counting import CountTable
from tagdrift.trends.detection import usual_from
from tagdrift.trends.distances import Vectors
from tagdrift.trends.kinds import FOUND, MOVED
from tagdrift.trends.limits import By
from tagdrift.trends.surprise import SURPRISING

SAMPLED = 50  # posts, each by another author

_FEWEST_TO_MOVE = 10  # authors, both before and after
_MOST_TESTED = 1_000  # hashtags of a period
_MOST_ALIKE = 0.5  # any large hashtag's topics drift by more than chance
_FOR_CENTRE = 500
_EPOCH = date(1970, 1, 1)

# In an order that has nothing to do with time, and is the same in every run.
_RANDOM_KEY = pl.col("post").cast(pl.UInt64) * 2_654_435_761 % 2**32


def sample_uses(uses: pl.DataFrame, week: int) -> pl.DataFrame:
    """Of one week's: some authors' first posts with each hashtag in each period."""
    firsts = uses.unique(["start", "hashtag", "account"], keep="first").sort(_RANDOM_KEY)
    sampled = firsts.filter(pl.int_range(pl.len()).over("start", "hashtag") < SAMPLED)
    return sampled.drop("is_signed").with_columns(week=pl.lit(week, pl.Int32))


class Subjects:
    def __init__(self, sampled: pl.DataFrame, vectors: Mapping[int, NDArray[np.float16]]) -> None:
        """`vectors` has those of each `week` of the sample."""
        self._sampled = sampled.sort("hashtag", _RANDOM_KEY, "start")
        self._vectors = {week: np.asarray(mapped) for week, mapped in vectors.items()}
        self._days, self._accounts, self._weeks, self._posts = (
            self._sampled[name].to_physical().to_numpy()
            for name in ("start", "account", "week", "post")
        )
        self._centres: dict[tuple[date, date], Vectors] = {}

    @cached_property
    def _runs(self) -> dict[str, slice]:
        sizes = self._sampled.group_by("hashtag", maintain_order=True).len()
        ends = sizes.with_columns(end=pl.col("len").cum_sum())
        return {hashtag: slice(end - size, end) for hashtag, size, end in ends.rows()}

    def sample(self, hashtag: str, first: date, last: date) -> NDArray[np.intp]:
        """Its posts in the periods from `first` to `last`, one for each author."""
        run = self._runs.get(hashtag, slice(0, 0))
        rows: NDArray[np.intp] = run.start + np.flatnonzero(_between(self._days[run], first, last))
        _, distinct = np.unique(self._accounts[rows], return_index=True)
        return rows[np.sort(distinct)[:SAMPLED]]

    def vectors(self, sample: NDArray[np.intp]) -> Vectors:
        weeks, posts = self._weeks[sample], self._posts[sample]
        width = next((week.shape[1] for week in self._vectors.values()), 1)
        vectors = np.empty((len(sample), width), np.float32)
        for week in np.unique(weeks).tolist():
            vectors[weeks == week] = self._vectors[week][posts[weeks == week]]
        return vectors

    def places(self, sample: NDArray[np.intp]) -> pl.DataFrame:
        return self._sampled["week", "post"][sample]

    def centre(self, first: date, last: date) -> Vectors:
        """What all posts of those periods have in common, which says nothing of a subject."""
        if (first, last) not in self._centres:
            rows = np.flatnonzero(_between(self._days, first, last))
            some = self.vectors(rows[:: len(rows) // _FOR_CENTRE + 1])
            self._centres[first, last] = some.sum(axis=0) / max(len(some), 1)
        return self._centres[first, last]


def _between(days: NDArray[np.int32], first: date, last: date) -> NDArray[np.bool_]:
    return (days >= (first - _EPOCH).days) & (days <= (last - _EPOCH).days)


class Likeness(NamedTuple):
    """Mean dot products of two samples' posts: within each, and between them."""

    first: float
    second: float
    between: float

    @classmethod
    def of(cls, first: Vectors, second: Vectors) -> "Likeness":
        return cls(_within(first), _within(second), float(first.mean(0) @ second.mean(0)))

    @property
    def cosine(self) -> float:
        """Of the two means. No post meets itself, so small samples do not look further apart."""
        lengths = np.sqrt(max(self.first, 1e-9) * max(self.second, 1e-9))
        return float(np.clip(self.between / lengths, -1, 1))

    @property
    def squared_distance(self) -> float:
        return self.first + self.second - 2 * self.between


def _within(vectors: Vectors) -> float:
    total, size = vectors.sum(axis=0), len(vectors)
    return float(total @ total - np.square(vectors).sum()) / (size * (size - 1))


def has_subject(centred: Vectors) -> bool:
    """Whether the posts are more alike than any are. A vague hashtag would be like every other."""
    own = centred - centred.mean(axis=0)
    products = (own @ own.T)[np.triu_indices(len(own), 1)]
    return bool(_within(centred) >= SURPRISING * products.std() / np.sqrt(len(products)))


def surprise_of_move(earlier: Vectors, later: Vectors) -> float:
    """Chen and Qin's test of two means, in standard deviations. It needs no shuffles."""
    pooled = np.vstack([earlier, later])
    pooled -= pooled.mean(axis=0)
    n, m, products = len(earlier), len(later), (pooled @ pooled.T).astype(np.float64)
    np.fill_diagonal(products, 0)
    squares, cubes = np.square(products).sum(), (products @ products * products).sum()
    pairs = 1 / (n * (n - 1)) + 1 / (m * (m - 1)) + 2 / (n * m)
    deviation = np.sqrt(2 * pairs * squares / ((n + m) * (n + m - 1))) + 1e-9
    # By chance it is skewed like a chi-square, whose cube root is about normal.
    freedom = np.clip(squares**3 / max(cubes, 1e-12) ** 2, 1, 1e4)
    ratio = 1 + Likeness.of(earlier, later).squared_distance / deviation * np.sqrt(2 / freedom)
    spread = 2 / (9 * freedom)
    return float((np.cbrt(ratio) - 1 + spread) / np.sqrt(spread))


def moves(counts: pl.DataFrame, subjects: Subjects, by: By, since: date) -> pl.DataFrame:
    """The hashtags whose posts are about something else than in the periods before."""
    return pl.DataFrame(list(_moves(counts, subjects, by, since)), FOUND, orient="row")


def _moves(
    counts: pl.DataFrame, subjects: Subjects, by: By, since: date
) -> Iterator[tuple[str, date, str, float, None]]:
    table = CountTable(counts, counts["hashtag"].clear())
    starts, firsts = table.starts, usual_from(table.periods["size"], by)
    common = counts.filter(pl.col("authors") >= _FEWEST_TO_MOVE, pl.col("start") >= since)
    tested = common.sort(-pl.col("authors").cast(pl.Int64), "hashtag").group_by("start")
    for start, hashtags in tested.agg(pl.col("hashtag").head(_MOST_TESTED)).rows():
        now, centre = starts.index(start), None
        usual = starts[firsts[now]], starts[now - 1]
        for hashtag in hashtags if now else ():
            samples = subjects.sample(hashtag, *usual), subjects.sample(hashtag, start, start)
            if min(map(len, samples)) >= _FEWEST_TO_MOVE:
                centre = subjects.centre(*usual) if centre is None else centre
                earlier, later = (subjects.vectors(sample) - centre for sample in samples)
                is_far = Likeness.of(earlier, later).cosine <= _MOST_ALIKE
                if is_far and (score := surprise_of_move(earlier, later)) >= SURPRISING:
                    yield hashtag, start, MOVED, score, None
