"""The floor that any method must beat: the same hashtags for every post."""

import polars as pl

from tagdrift.methods.interface import History, Queries


class MostCommon:
    def __init__(self, history: History) -> None:
        by_use = history.hashtags.sort("posts", "hashtag", descending=[True, False])
        self._ranking = by_use.select("hashtag", score=pl.col("posts") / history.posts.height)

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        positions = pl.select(query=pl.int_range(len(queries), dtype=pl.UInt32))
        return positions.join(self._ranking.head(top), how="cross", maintain_order="left_right")
