"""How a window's posts spell a hashtag, and which of them stand behind a suggestion."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import History
from tagdrift.serving.suggestions import NearPost

_SHOWN = 3
_AMONG = 1_000  # a hashtag's newest posts


class HashtagLookup:
    def __init__(self, history: History) -> None:
        self._history = history

    @cached_property
    def spellings(self) -> dict[str, str]:
        return dict(self._history.hashtags.select("hashtag", "spelling").iter_rows())

    def nearest_posts(self, hashtag: str, vector: NDArray[np.float16]) -> list[NearPost]:
        place_of, rows_of = self._postings
        if hashtag not in place_of:
            return []
        rows = rows_of[place_of[hashtag]].to_numpy().astype(np.intp)
        (cosines,) = self._history.search.similarities(vector[None], rows[None])
        best = np.argsort(-cosines, kind="stable")[:_SHOWN]
        posts = self._history.posts.select("id", "created_at", "author", "text")[rows[best]]
        return [
            NearPost(**post, similarity=round(cosine, 4))
            for post, cosine in zip(posts.to_dicts(), cosines[best].tolist(), strict=True)
        ]

    @cached_property
    def _postings(self) -> tuple[dict[str, int], pl.Series]:
        """An inverted index: each hashtag's place, and at that place the rows of its posts."""
        uses = self._history.posts.select("hashtags").with_row_index().explode("hashtags")
        found = uses.group_by("hashtags").agg(pl.col("index").tail(_AMONG))
        return {hashtag: place for place, hashtag in enumerate(found["hashtags"])}, found["index"]
