"""The hashtags that the author has used of late, and then those that anyone has."""

import polars as pl

from tagdrift.methods.interface import History, Queries


class AuthorHabits:
    def __init__(self, history: History, half_life: float, everyone: float) -> None:
        """A use counts half as much every `half_life` days, and another's `everyone` times."""
        age = (pl.col("created_at").max() - pl.col("created_at")).dt.total_seconds() / 86_400
        uses = history.posts.select("author", hashtag="hashtags", age=age).explode("hashtag")
        self._own = uses.group_by("author", "hashtag").agg(
            score=(0.5 ** (pl.col("age") / half_life)).sum()
        )
        popular = uses.group_by("hashtag").agg(score=everyone * (0.5 ** (pl.col("age") / 3)).sum())
        self._popular = popular.top_k(50, by=["score", "hashtag"])

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        posts = queries.posts.select("author").with_row_index("query")
        both = posts.join(self._own, on="author"), posts.join(self._popular, how="cross")
        return (
            pl.concat(both)
            .group_by("query", "hashtag")
            .agg(pl.col("score").sum())
            .sort("query", "score", "hashtag", descending=[False, True, False])
            .group_by("query", maintain_order=True)
            .head(top)
        )
