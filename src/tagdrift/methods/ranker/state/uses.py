"""Each use of a hashtag by a post, with that hashtag's running totals up to it."""

import numpy as np
from numpy.typing import NDArray

from tagdrift.methods.ranker.compiled import Days, Floats, Places, floats, kernel, places
from tagdrift.methods.ranker.state.inverted_index import InvertedIndex, Postings
from tagdrift.search.growing import extended

HALF_LIVES = np.array([0.03, 0.25, 1.5, 8, 60], np.float32)  # days


class Uses:
    """Row u of `totals` holds the uses so far at each half-life, and then plain sums."""

    def __init__(self) -> None:
        self.starts: Places = extended(np.empty(0, np.int32), [0])  # of each post's
        self.posts: Places = np.empty(0, np.int32)
        self.hashtags: Places = np.empty(0, np.int32)
        self.weights: Floats = np.empty(0, np.float32)
        self.totals: Floats = np.empty(0, np.float32)
        self.width = 0  # how many hashtags there are
        self._by_hashtag = InvertedIndex()

    def append(
        self,
        counts: NDArray[np.integer],
        hashtags: Places,
        weights: Floats,
        summed: Floats,
        clock: Days,
    ) -> None:
        """`counts` says how many uses each new post has. `summed` has a row for each use."""
        first, at = len(self.posts), len(self.posts) + np.arange(len(hashtags))
        self.posts = extended(
            self.posts, len(self.starts) - 1 + np.arange(len(counts)).repeat(counts)
        )
        self.starts = extended(self.starts, first + np.cumsum(counts))
        self.hashtags, self.weights = (
            extended(self.hashtags, hashtags),
            extended(self.weights, weights),
        )
        self._by_hashtag.append(hashtags, at)
        self.width = max(self.width, 1 + int(hashtags.max()))
        own = np.hstack([weights[:, None].repeat(len(HALF_LIVES), axis=1), summed])
        self.totals = extended(self.totals, own)
        previous = self._by_hashtag[hashtags].before(at).last
        idle = clock[self.posts[first:]] - clock[self.posts[previous]]
        _accumulate(self.totals, first, places(previous), decay(idle.clip(0)))

    def of(self, hashtags: Places, cutoffs: Places) -> Postings:
        return self.before(self._by_hashtag[hashtags], cutoffs)

    def before(self, uses: Postings, cutoffs: Places) -> Postings:
        return uses.before(self.starts[cutoffs])


def decay(days: NDArray[np.floating]) -> Floats:
    """A column for each half-life. It stops short of the tiny numbers that a CPU is slow with."""
    return np.exp2(-np.minimum(floats(days)[:, None] / HALF_LIVES, 40))


@kernel
def _accumulate(totals: Floats, first: int, previous: Places, kept: Floats) -> None:
    for at in range(len(previous)):
        if previous[at] >= 0:
            for column in range(totals.shape[1]):
                share = kept[at, column] if column < kept.shape[1] else np.float32(1)
                totals[first + at, column] += share * totals[previous[at], column]
