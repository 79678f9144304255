"""How the served posts spell a hashtag, and which of them stand behind a suggestion."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tagdrift.methods.interface import History, Queries
from tagdrift.posts.hashtags import earlier_forms, visible
from tagdrift.posts.words import spelling_in
from tagdrift.serving.suggestions import NearPost

_POSTS_SHOWN = 3
_POSTS_SEARCHED = 1_000  # a hashtag's newest posts
_POSTS_SCANNED_AT_ONCE = 65_536


class HashtagLookup:
    def __init__(self, history: History) -> None:
        self._spellings: dict[str, Counter[str]] = {}
        self._posts = 0
        self.catch_up(history)

    def catch_up(self, history: History) -> None:
        """With a history that starts with the posts that it has. No one may read it meanwhile."""
        columns = ["hashtags", "spellings"]
        uses = history.posts.slice(self._posts).select(columns).explode(columns)
        for key, spelling, posts in uses.group_by(columns).len().iter_rows():
            self._spellings.setdefault(key, Counter())[visible(spelling)] += posts
        self._history, self._posts = history, history.posts.height

    def spelling(self, key: str, words: Sequence[str] = ()) -> str:
        """A new one is spelt as in a text's words, or else as it was in an earlier year."""
        if found := self._commonest_spelling(key) or spelling_in(words, key):
            return found
        for form, earlier, year in earlier_forms(key):
            if found := self._commonest_spelling(form):
                return found.replace(earlier, year)
        return key

    def nearest_posts(self, hashtag: str, query: Queries) -> list[NearPost]:
        if hashtag not in self._spellings:
            return []
        history = self._history
        cutoff = history.posts["created_at"].search_sorted(query.posts["cutoff"], "left").item()
        rows = self._newest_with(hashtag, cutoff)
        (cosines,) = history.search.similarities(query.vectors, rows[None])
        best = np.argsort(-cosines, kind="stable")[:_POSTS_SHOWN]
        posts = history.posts.select("id", "created_at", "author", "text")[rows[best]]
        return [
            NearPost(**post, similarity=round(cosine, 4))
            for post, cosine in zip(posts.to_dicts(), cosines[best].tolist(), strict=True)
        ]

    def _commonest_spelling(self, key: str) -> str | None:
        counts = self._spellings.get(key, Counter())
        return min(counts, key=lambda spelling: (-counts[spelling], spelling), default=None)

    def _newest_with(self, hashtag: str, cutoff: int) -> NDArray[np.intp]:
        rows, wanted = np.empty(0, np.intp), min(self._spellings[hashtag].total(), _POSTS_SEARCHED)
        while cutoff and len(rows) < wanted:
            first = max(0, cutoff - _POSTS_SCANNED_AT_ONCE)
            has_it = self._history.posts["hashtags"][first:cutoff].list.contains(hashtag)
            rows, cutoff = np.append(first + np.flatnonzero(has_it), rows), first
        return rows[-_POSTS_SEARCHED:]
