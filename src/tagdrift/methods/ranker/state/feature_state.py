"""All that the features know of the posts. Whatever it holds of one depends on no later one."""

from enum import IntEnum
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import History, days_of
from tagdrift.methods.ranker.compiled import (
    Days,
    Flags,
    Floats,
    Places,
    floats,
    places,
    run_numbers,
    starts_of,
)
from tagdrift.methods.ranker.state.authors import UNKNOWN, Authors
from tagdrift.methods.ranker.state.hashtags import Hashtags
from tagdrift.methods.ranker.state.inverted_index import InvertedIndex, Postings
from tagdrift.methods.ranker.state.tokens import (
    closed_up,
    hole_terms,
    pair_keys,
    terms_of,
    word_lists,
)
from tagdrift.methods.ranker.state.uses import HALF_LIVES, Uses
from tagdrift.methods.ranker.state.vectors import Quantised
from tagdrift.search.growing import extended

_MOST_HASHTAGS = 30  # of a post; the rest are ignored
# What counts in full: a post's hashtags, and in seven days an author's posts and uses of a hashtag.
_HASHTAGS_IN_FULL, _POSTS_IN_FULL, _REPEATS_IN_FULL = 8, 60, 12
_FEW_AUTHORS = 10  # with fewer, they are the corpus, and far more counts in full
_LEAST_WEIGHT = 1e-12  # the loops take a sum of zero to mean no use
_LONGEST_SILENCE = 0.25  # days
_POSTS_AT_ONCE = 40_000


class Total(IntEnum):
    """The plain sums among the columns of `Uses.totals`."""

    USES = len(HALF_LIVES)
    AUTHORS = USES + 1
    COMPANY = USES + 2  # the hashtags of its posts
    INSIDE = USES + 3  # its posts that have a hashtag before a word
    PHASES = USES + 4  # the columns of `phases`


class FeatureState:
    def __init__(self) -> None:
        self.days: Days = np.empty(0)
        # It all but stops while no post comes, so neither a pause nor a stray date ages the rest.
        self.clock: Days = np.empty(0)
        self.influence: Floats = np.empty(0, np.float32)  # the weight of a post's heaviest use
        self.per_term: Floats = np.empty(0, np.float32)
        self.vectors = Quantised(np.empty(0, np.int8), np.empty(0, np.float32))
        self.authors, self.hashtags, self.uses = Authors(), Hashtags(), Uses()
        self.posts_by_term = InvertedIndex()
        self.posts_by_hole = InvertedIndex()  # by the words on either side of a hashtag
        self._posts_by_habit = InvertedIndex()  # by author and hashtag

    @classmethod
    def of(cls, history: History) -> Self:
        state = cls()
        state.catch_up(history)
        return state

    def __len__(self) -> int:
        return len(self.days)

    def catch_up(self, history: History) -> None:
        """With a history that starts with the posts that it has."""
        for first in range(len(self), history.posts.height, _POSTS_AT_ONCE):
            posts = history.posts.slice(first, _POSTS_AT_ONCE)
            self.append(posts, history.search.vectors(first + np.arange(posts.height)))

    def append(self, posts: pl.DataFrame, vectors: NDArray[np.floating]) -> None:
        """Posts in time order, none before those that it has. No one may read it meanwhile."""
        at = places(len(self) + np.arange(posts.height))
        days = days_of(posts)
        last = (self.days[-1], self.clock[-1]) if len(self) else (days[0], 0)
        steps = np.diff(days, prepend=last[0]).clip(max=_LONGEST_SILENCE)
        self.clock = extended(self.clock, np.cumsum(np.append(last[1], steps))[1:])
        self.days = extended(self.days, days)
        self.vectors += Quantised.of(vectors)
        self.authors.append(posts)
        words = posts["words"] if "words" in posts else word_lists(posts["text"])
        self._append_uses(posts["hashtags"], at, has_hole=self._append_words(words, at))

    def posts_before(self, days: Days) -> Places:
        return places(np.searchsorted(self.days, days))

    def _append_words(self, words: pl.Series, at: Places) -> Flags:
        """Returns which of the posts have a hole."""
        marked = words.explode().drop_nulls().to_numpy()
        plain, starts, follows_hole = closed_up(marked, starts_of(words.list.len().to_numpy()))
        terms, posts = terms_of(plain, starts), at.repeat(np.diff(starts))
        around = hole_terms(terms[follows_hole, 1] >> 32, plain[follows_hole])
        self.posts_by_hole.append(around.ravel(), posts[follows_hole].repeat(3))
        self.posts_by_term.append(terms.ravel(), posts.repeat(2))
        self.per_term = extended(self.per_term, 1 / np.sqrt(2 * np.diff(starts) + 1))
        return np.isin(at, posts[follows_hole])

    def _append_uses(self, lists: pl.Series, at: Places, has_hole: Flags) -> None:
        given, lists = places(lists.list.len().to_numpy()), lists.list.head(_MOST_HASHTAGS)
        counts = given.clip(max=_MOST_HASHTAGS)
        starts = starts_of(counts)
        row = run_numbers(starts)
        hashtags = self.hashtags.append(lists.explode(), at[row])
        authors = self.authors.of_posts[at]
        habits, is_signed = pair_keys(authors[row], hashtags), authors[row] != UNKNOWN
        self._posts_by_habit.append(habits[is_signed], at[row][is_signed])
        repeats = self._posts_by_habit[habits].before(at[row])

        week_ago = self.posts_before(self.days[at] - 7)
        leeway = np.maximum(1, _FEW_AUTHORS / self.authors.count_before(at + 1).clip(1)) ** 3
        own_posts = self.authors.posts_of(authors).before(at)
        of_post = floats(np.minimum(1, _HASHTAGS_IN_FULL / given) * counts / given)
        of_post *= _damped(1 + _since(own_posts, week_ago), _POSTS_IN_FULL * leeway)
        of_use = _damped(1 + _since(repeats, week_ago[row]), _REPEATS_IN_FULL * leeway[row])
        weights = np.maximum(of_post[row] * of_use, _LEAST_WEIGHT)
        self.influence = extended(self.influence, np.maximum.reduceat(weights, starts[:-1]))

        is_first = is_signed & (repeats.counts == 0)
        summed = np.column_stack(
            [np.ones(len(row)), is_first, counts[row], has_hole[row], phases(self.days[at])[row]]
        )
        self.uses.append(counts, hashtags, weights, floats(summed * weights[:, None]), self.clock)


def phases(days: Days) -> Floats:
    """Where in the week and in the day each moment is, as points on two circles."""
    angles = 2 * np.pi * np.column_stack([days % 7 / 7, days % 1])
    return floats(np.hstack([np.cos(angles), np.sin(angles)]))


def _since(posts: Postings, first: Places) -> Places:
    return posts.counts - posts.before(first).counts


def _damped(number: NDArray[np.integer], in_full: float | NDArray[np.floating]) -> Floats:
    """The weight of the n-th. However many come, they add up to less than twice `in_full`."""
    return floats(np.minimum(1, in_full / number) ** 2)
