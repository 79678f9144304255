"""Filtering live rows as they come, as a run will filter their whole week."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.ledger.tombstones import Tombstones
from tagdrift.methods.ranker.state.inverted_index import InvertedIndex
from tagdrift.posts.filter import filter_week
from tagdrift.posts.identity import BY_TIME, keys_of
from tagdrift.posts.options import FilterOptions
from tagdrift.posts.schema import week_of

_EVERY_HASHTAG = FilterOptions(top_hashtags=2**31)  # which are rare is decided on a whole week


class Admission:
    """Lets in the posts that a run would keep beside the `built` ones and those let in before."""

    def __init__(self, built: pl.DataFrame | None, zone: str) -> None:
        self._built, self._zone = built, zone
        self._held: dict[str, InvertedIndex] = {}  # by week: a copy of a post is in its week

    def admit(self, rows: pl.DataFrame, excluded: Tombstones) -> pl.DataFrame:
        """In time order, with their texts cleaned as in `filter_week`."""
        allowed = rows.filter(~excluded.matches(rows)) if len(excluded) else rows
        weeks = allowed.with_columns(week=week_of()).partition_by("week", as_dict=True)
        admitted = [self._admit_week(str(week), weeks[(week,)]) for (week,) in sorted(weeks)]
        return pl.concat(admitted) if admitted else allowed

    def _admit_week(self, week: str, rows: pl.DataFrame) -> pl.DataFrame:
        if week not in self._held:
            self._held[week] = InvertedIndex()
            if self._built is not None:
                self._hold(week, self._keys(self._built.filter(week=week)))
        posts, _ = filter_week(rows, _EVERY_HASHTAG, self._zone)
        keys = self._keys(posts)
        is_new = self._held[week][keys.ravel()].counts.reshape(keys.shape).sum(axis=1) == 0
        self._hold(week, keys[is_new])
        return posts.filter(is_new)

    def _hold(self, week: str, keys: NDArray[np.int64]) -> None:
        self._held[week].append(keys.ravel(), np.zeros(keys.size))

    def _keys(self, posts: pl.DataFrame) -> NDArray[np.int64]:
        """A row for each post. One that shares a key with another is a copy of it."""
        by_text = pl.col("text").hash()
        by_time = pl.when("is_bare").then(by_text).otherwise(pl.struct(BY_TIME).hash())
        keys = keys_of(posts, self._zone).select(by_text, by_time=by_time)
        return np.ascontiguousarray(keys.to_numpy()).view(np.int64)
