"""A server's own recall: each arriving post is predicted from the posts before it."""

import threading
import time
from collections import deque
from collections.abc import Callable

import numpy as np
import polars as pl

from tagdrift.methods.interface import Queries

_TOP = 5
_POSTS_AT_ONCE, _MOST_WAITING = 16, 256
_SHARE_OF_TIME = 0.1


class RecallSampler:
    """A cutoff hides a post and all later ones, so it is scored after it has been appended.

    That keeps it off the posts' way. Under load the posts that have waited longest are skipped.
    """

    def __init__(self, predict: Callable[[Queries, int], pl.DataFrame]) -> None:
        self._predict = predict
        self._waiting: deque[tuple[Queries, int]] = deque(maxlen=_MOST_WAITING)
        self.has_work = threading.Event()

    def offer(self, arrived: Queries) -> None:
        """With their `hashtags`."""
        sample = arrived[np.arange(0, len(arrived), -(-len(arrived) // _MOST_WAITING))]
        self._waiting.extend((sample, row) for row in range(len(sample)))
        self.has_work.set()

    def score_some(self) -> tuple[list[float], float]:
        """The recall of some that wait, and how many seconds to rest before the next."""
        started = time.monotonic()
        self.has_work.clear()
        taken = [self._waiting.pop() for _ in range(min(_POSTS_AT_ONCE, len(self._waiting)))]
        if self._waiting:
            self.has_work.set()
        if not taken:
            return [], 0
        posts = pl.concat(sample.posts[row : row + 1] for sample, row in taken)
        vectors = np.array([sample.vectors[row] for sample, row in taken])
        predicted = self._predict(Queries.of(posts, vectors), _TOP)
        found = set(predicted.select("query", "hashtag").iter_rows())
        recalls = [
            sum((query, hashtag) in found for hashtag in hashtags) / len(hashtags)
            for query, hashtags in enumerate(posts["hashtags"].to_list())
        ]
        return recalls, (time.monotonic() - started) * (1 / _SHARE_OF_TIME - 1)
