"""A batch of queries, each as of its own cutoff, with what several feature groups need of it."""

from dataclasses import dataclass

import numpy as np

from tagdrift.methods.interface import Queries, days_of
from tagdrift.methods.ranker.compiled import (
    Days,
    Floats,
    Places,
    floats,
    places,
    run_numbers,
    starts_of,
)
from tagdrift.methods.ranker.features.tables import matches
from tagdrift.methods.ranker.retrieval import Retrieved
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.methods.ranker.state.inverted_index import MIXER, Postings
from tagdrift.methods.ranker.state.tokens import Tokens, terms_of
from tagdrift.methods.ranker.state.vectors import Quantised, highest

YEAR = 365.25

# No shard has the cutoff's own week. So many of its newest posts are compared one by one.
_MOST_SCANNED, _FEWEST_SCANNED = 4_096, 384
_FRESHEST, _SEASONAL, _BY_WORDING, _OWN = 20, 16, 40, 64
_SEASON_DAYS, _SEASON_POSTS = 2, 1_024
_POSTS_OF_A_TERM = 128  # the newest
_USUAL_RARITY = 0.7  # stands in for a stored post's own, which would change with the cutoff
_COMMON_SHARE, _NEVER_COMMON = 0.03, 100  # a term in more posts than both says little


@dataclass(frozen=True)
class Terms:
    """The queries' distinct words and word pairs."""

    starts: Places  # of each query's
    posts: Postings  # none for a term that is too common
    rarity: Floats


@dataclass(frozen=True)
class Voters:
    """Earlier posts, a row for each query."""

    posts: Places
    meaning: Floats  # cosines of the encoder's vectors, and `FAR` for padding
    wording: Floats  # about the cosines of TF-IDF vectors


class QueryBatch:
    def __init__(self, state: FeatureState, queries: Queries, retrieved: Retrieved) -> None:
        self.state, self.size, self.retrieved = state, len(queries), retrieved
        self.rows = np.arange(self.size, dtype=np.int32)
        self.cutoffs = state.posts_before(days_of(queries.posts, "cutoff"))
        self.days = days_of(queries.posts)
        self.texts = queries.posts["text"]
        self.now: Days = state.clock[self.cutoffs - 1]
        self.authors = state.authors.find(queries.posts, self.cutoffs)
        self.vectors = Quantised.of(queries.vectors)
        self.tokens = Tokens.of(self.texts)
        self.token_rows = run_numbers(self.tokens.starts)
        self.token_terms = terms_of(self.tokens.words, self.tokens.starts)
        postings = state.posts_by_term[self.token_terms.ravel()]
        postings = postings.before(self.cutoffs[self.token_rows].repeat(2))
        self.token_counts = postings.counts.reshape(-1, 2)  # the posts with each of those terms
        self.terms = self._distinct_terms(postings)
        self.own_posts = state.authors.posts_of(self.authors).before(self.cutoffs)

        self.near, self.own = self._neighbours()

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

    def _neighbours(self) -> tuple[Voters, Voters]:
        """The nearest by meaning or wording, and the author's newest."""
        terms, by_meaning, own = self.terms, self._by_meaning(), self.own_posts.padded(_OWN)
        rows = run_numbers(terms.starts)
        lengths = np.sqrt(np.bincount(rows, terms.rarity**2, self.size))
        weights = floats(terms.rarity**2 / (_USUAL_RARITY * lengths[rows]))
        by_wording, wording, asked = matches(
            terms.posts, terms.starts, weights, self.state.per_term, _BY_WORDING,
            np.hstack([by_meaning, own]),
        )  # fmt: skip
        posts = np.hstack([by_meaning, by_wording])
        order = posts.argsort(axis=1)
        posts = np.take_along_axis(posts, order, 1)
        posts[:, 1:][posts[:, 1:] == posts[:, :-1]] = -1
        wording = np.take_along_axis(np.hstack([asked[:, :-_OWN], wording]), order, 1)
        return (
            Voters(posts, self.cosines(posts), wording),
            Voters(own, self.cosines(own), asked[:, -_OWN:]),
        )

    def cosines(self, posts: Places) -> Floats:
        return self.state.vectors.cosines(self.vectors, self.rows, posts)

    def _by_meaning(self) -> Places:
        """In the shards, among the newest posts, and around this day in earlier years."""
        vectors, ends, searched = self.state.vectors, self.cutoffs, self.retrieved.posts
        starts = ends - (ends - self.retrieved.settled).clip(_FEWEST_SCANNED, _MOST_SCANNED)
        newest = vectors.scan(self.vectors, starts.clip(0), ends)
        last = ends[:, None] - 1 - np.arange(min(_FEWEST_SCANNED, newest.shape[1]), dtype=np.int32)
        fresh = newest[:, :_FEWEST_SCANNED] - 0.1 * np.log1p(8 * self.ages(last.clip(0)))
        found = [searched, _back_from(ends, highest(fresh, _FRESHEST))]
        found.append(_back_from(ends, highest(newest, _FRESHEST)))
        for days in self.anniversaries():
            middle = self.posts_before(days)
            starts = np.maximum(self.posts_before(days - _SEASON_DAYS), middle - _SEASON_POSTS // 2)
            ends = np.minimum(self.posts_before(days + _SEASON_DAYS), middle + _SEASON_POSTS // 2)
            found.append(
                _back_from(ends, highest(vectors.scan(self.vectors, starts, ends), _SEASONAL))
            )
        return places(np.hstack(found))


def _back_from(ends: Places, columns: Places) -> Places:
    return np.where(columns < 0, columns, ends[:, None] - 1 - columns)
