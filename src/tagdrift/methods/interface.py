"""The shape of every method: fitted on a history, it predicts for queries."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tagdrift.methods.cutoffs import NEVER
from tagdrift.neural.devices import Device
from tagdrift.posts.drafts import DRAFT
from tagdrift.search.neighbours import Search

# What `predict` returns: for each query, by its position, distinct hashtags from the best down.
PREDICTIONS = pl.Schema({"query": pl.UInt32(), "hashtag": pl.String(), "score": pl.Float64()})
Prediction = tuple[int, str, float]  # one of its rows
_KNOWN_OF_A_QUERY = "text", "author", "author_id", "created_at", "cutoff"


@dataclass(frozen=True)
class History:
    """All that a method may see: posts in canonical order, and a search that numbers them so."""

    posts: pl.DataFrame
    search: Search

    @cached_property
    def hashtags(self) -> pl.DataFrame:
        return hashtag_table(self.posts)


@dataclass(frozen=True)
class Queries:
    """What is known of a post before it has hashtags, and its `cutoff`: no later post is seen."""

    posts: pl.DataFrame
    vectors: NDArray[np.float16]

    @classmethod
    def of(cls, posts: pl.DataFrame, vectors: NDArray[np.float16]) -> Self:
        timed = posts if "cutoff" in posts else posts.with_columns(cutoff=NEVER)
        return cls(pl.DataFrame([timed[name] for name in _KNOWN_OF_A_QUERY]), vectors)

    def __len__(self) -> int:
        return self.posts.height

    def __getitem__(self, places: slice | NDArray[np.intp]) -> "Queries":
        return Queries(self.posts[places], self.vectors[places])

    def as_of(self, cutoff: pl.Expr) -> "Queries":
        return Queries(self.posts.with_columns(cutoff=cutoff), self.vectors)

    def anonymous(self) -> "Queries":
        nobody = pl.lit(None, pl.String)
        return Queries(self.posts.with_columns(author=nobody, author_id=nobody), self.vectors)


@dataclass(frozen=True)
class Drafts:
    """Some of a week's posts as people type them: rows of `DRAFT`, and their vectors."""

    rows: pl.DataFrame
    vectors: NDArray[np.float16]

    @classmethod
    def none(cls) -> Self:
        return cls(DRAFT.to_frame(), np.empty((0, 0), np.float16))

    def __len__(self) -> int:
        return self.rows.height

    def of_posts(self, posts: NDArray[np.intp]) -> "Drafts":
        return self.where(np.isin(self.rows["post"].to_numpy(), posts))

    def renumbered(self, posts: NDArray[np.intp]) -> "Drafts":
        """For a week that is left with only the posts at those rising positions."""
        left = self.of_posts(posts)
        places = np.searchsorted(posts, left.rows["post"].to_numpy())
        return Drafts(left.rows.with_columns(post=pl.Series(places, dtype=pl.UInt32)), left.vectors)

    def where(self, is_kept: NDArray[np.bool_]) -> "Drafts":
        return Drafts(self.rows.filter(is_kept), self.vectors[is_kept])


class Predictor(Protocol):
    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        """At most `top` rows of `PREDICTIONS` for each query."""


class Ranking(Predictor, Protocol):
    """A predictor that can be served."""

    def catch_up(self, history: History) -> None:
        """With later posts, which its history's own `search` has been given too."""

    def evidence(self, queries: Queries, predicted: pl.DataFrame) -> list[dict[str, float]]:
        """For each of some rows that `predict` gave, what each feature group adds to it."""


class Baseline(Predictor, Protocol):
    """A predictor that needs no history once it is trained.

    Its class also has `fit(posts, options)`, unless it is a `Network`, which is fine-tuned.
    """

    def save(self, folder: Path) -> None: ...

    @classmethod
    def load(cls, folder: Path, options: Any, device: Device) -> Self: ...


def days_of(posts: pl.DataFrame, moment: str = "created_at") -> NDArray[np.float64]:
    """In days since 1970, so that the whole part is the day in UTC."""
    return np.asarray(posts[moment].to_numpy().astype("datetime64[us]").view(np.int64) / 86_400e6)


def just_after(newest: datetime) -> datetime:
    """The first cutoff at which a post of that time is seen."""
    return newest + timedelta(milliseconds=1)


def places_in_runs(rising: NDArray[np.intp]) -> NDArray[np.intp]:
    """How many equal values come before each."""
    return np.arange(len(rising)) - np.searchsorted(rising, rising)


def hashtag_table(posts: pl.DataFrame) -> pl.DataFrame:
    """Each `hashtag` by name, with its number of `posts` and its most common `spelling`."""
    return (
        posts.select(hashtag="hashtags", spelling="spellings")
        .explode("hashtag", "spelling")
        .group_by("hashtag", "spelling")
        .len()
        .sort("len", "spelling", descending=[True, False])
        .group_by("hashtag")
        .agg(pl.col("spelling").first(), posts=pl.col("len").sum())
        .sort("hashtag")
    )


def as_predictions(queries: ArrayLike, hashtags: ArrayLike, scores: ArrayLike) -> pl.DataFrame:
    return pl.DataFrame({"query": queries, "hashtag": hashtags, "score": scores}, PREDICTIONS)


def for_every_query(ranking: pl.DataFrame, queries: int) -> pl.DataFrame:
    """`PREDICTIONS` that give each query the same rows of `hashtag` and `score`."""
    positions = pl.select(query=pl.int_range(queries, dtype=pl.UInt32))
    return positions.join(ranking, how="cross", maintain_order="left_right")


def ranked(
    scores: NDArray[np.float32], queries: NDArray[np.intp], hashtags: pl.Series, top: int
) -> pl.DataFrame:
    """`PREDICTIONS` from a table of scores: a row for each query, a column for each hashtag."""
    top = min(top, len(hashtags))
    best = np.argpartition(-scores, top - 1, axis=1)[:, :top]
    best_scores = np.take_along_axis(scores, best, axis=1).ravel()
    found = as_predictions(queries.repeat(top), hashtags.gather(best.ravel()), best_scores)
    return found.sort("query", "score", "hashtag", descending=[False, True, False])
