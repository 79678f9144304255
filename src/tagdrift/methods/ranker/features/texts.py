"""What is known of a batch of queries with no encoder: their words, authors and moments."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tagdrift.methods.interface import days_of
from tagdrift.methods.ranker.compiled import Days, Floats, Places, floats, run_numbers, starts_of
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.methods.ranker.state.inverted_index import MIXER, Postings
from tagdrift.methods.ranker.state.tokens import Tokens, terms_of

YEAR = 365.25

_POSTS_OF_A_TERM = 128  # the newest
_COMMON_SHARE, _NEVER_COMMON = 0.03, 100  # a term in more posts than both says little


@dataclass(frozen=True)
class Terms:
    """The queries' distinct words and word pairs."""

    starts: Places  # of each query's
    posts: Postings  # none for a term that is too common
    rarity: Floats


class TextBatch:
    def __init__(self, state: FeatureState, posts: pl.DataFrame) -> None:
        self.state, self.size = state, posts.height
        self.rows = np.arange(self.size, dtype=np.int32)
        self.cutoffs = state.posts_before(days_of(posts, "cutoff"))
        self.days = days_of(posts)
        self.texts = posts["text"]
        self.now: Days = state.clock[self.cutoffs - 1]
        self.authors = state.authors.find(posts, self.cutoffs)
        self.tokens = Tokens.of(self.texts)
        self.token_rows = run_numbers(self.tokens.starts)
        self.token_terms = terms_of(self.tokens.words, self.tokens.starts)
        postings = state.posts_by_term[self.token_terms.ravel()]
        postings = postings.before(self.cutoffs[self.token_rows].repeat(2))
        self.token_counts = postings.counts.reshape(-1, 2)  # the posts with each of those terms
        self.terms = self._distinct_terms(postings)
        self.own_posts = state.authors.posts_of(self.authors).before(self.cutoffs)

    def ages(self, posts: Places) -> Floats:
        """Days of the state's clock, from each row's posts to its newest."""
        return floats(self.now[:, None] - self.state.clock[posts]).clip(0)

    def rarity(self, counts: Places, rows: Places) -> Floats:
        """Of terms in so many posts: 1 for one that no post has, and 0 for one that all have."""
        most = np.log(floats(self.cutoffs + 2))[rows]
        return 1 - np.log(floats(counts + 1)) / most

    def anniversaries(self) -> list[Days]:
        """The queries' days in each earlier year that the state reaches."""
        years = (self.days.max() - self.state.days[0] + 30) // YEAR
        return [self.days - YEAR * back for back in range(1, 1 + min(int(years), 5))]

    def posts_before(self, days: Days) -> Places:
        return np.minimum(self.state.posts_before(days), self.cutoffs)

    def _distinct_terms(self, postings: Postings) -> Terms:
        rows, keys = self.token_rows.repeat(2), self.token_terms.ravel()
        # Sorted by hash, so that a repeat is next to what it repeats, and sums keep one order.
        order = np.argsort(rows.astype(np.int64) << 32 | (keys * MIXER >> 32) & 0xFFFF_FFFF)
        kept = order[(np.diff(keys[order], prepend=-1) != 0) | (np.diff(rows, prepend=-1) != 0)]
        rows, counts = rows[kept], postings.counts[kept]
        is_common = counts > np.maximum(_COMMON_SHARE * self.cutoffs, _NEVER_COMMON)[rows]
        posts = Postings(postings.entries, postings.starts[kept], postings.ends[kept])
        starts = starts_of(np.bincount(rows, minlength=self.size))
        return Terms(starts, posts.newest(_POSTS_OF_A_TERM * ~is_common), self.rarity(counts, rows))
