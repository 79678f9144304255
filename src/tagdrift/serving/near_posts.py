"""The posts that stand behind a suggestion."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import History
from tagdrift.serving.suggestions import NearPost

_SHOWN = 3
_AMONG = 1_000  # a hashtag's newest posts


class NearPosts:
    def __init__(self, history: History) -> None:
        self._history = history
        uses = history.posts.select("hashtags").with_row_index().explode("hashtags")
        found = uses.group_by("hashtags").agg(pl.col("index").tail(_AMONG))
        self._places = found["index"]
        self._row_of = {hashtag: row for row, hashtag in enumerate(found["hashtags"])}

    def having(self, hashtag: str, vector: NDArray[np.float16]) -> list[NearPost]:
        if hashtag not in self._row_of:
            return []
        places = self._places[self._row_of[hashtag]].to_numpy().astype(np.intp)
        (cosines,) = self._history.search.similarities(vector[None], places[None])
        best = np.argsort(-cosines, kind="stable")[:_SHOWN]
        rows = self._history.posts.select("id", "created_at", "author", "text")[places[best]]
        return [
            NearPost(**row, similarity=round(cosine, 4))
            for row, cosine in zip(rows.to_dicts(), cosines[best].tolist(), strict=True)
        ]
