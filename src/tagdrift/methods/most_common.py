"""The floor that any method must beat: the same hashtags for every post."""

import polars as pl

from tagdrift.methods.interface import History, Queries, for_every_query
from tagdrift.methods.options import MethodOptions


class MostCommon:
    def __init__(self, history: History, options: MethodOptions) -> None:
        by_use = history.hashtags.sort("posts", "hashtag", descending=[True, False])
        self._ranking = by_use.select("hashtag", score=pl.col("posts") / history.posts.height)

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        return for_every_query(self._ranking.head(top), len(queries))
