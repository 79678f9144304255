"""Candidate generation: the hashtags worth scoring for each query, with their features."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tagdrift.methods.interface import Queries, days_of
from tagdrift.methods.options import LearnedOptions
from tagdrift.methods.ranker.compiled import places, starts_of
from tagdrift.methods.ranker.features import FEATURE_GROUPS
from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.group import Pairs
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.retrieval import Retriever
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.methods.ranker.state.tokens import pair_keys
from tagdrift.methods.ranker.year_forms import this_years_forms
from tagdrift.search.neighbours import Search
from tagdrift.search.threads import side_by_side

Result = TypeVar("Result")
Rows = NDArray[np.intp]

_NEGLIGIBLE = 2**-25  # stored examples have half precision, in which this is zero
_POSTS_AT_ONCE, _WORTH_SHARING = 512, 128


class Candidates:
    """Of a batch of queries, which were at `rows` among all that were asked."""

    def __init__(self, batch: QueryBatch, rows: Rows, groups: Sequence[str]) -> None:
        evidence = {group: FEATURE_GROUPS[group](batch) for group in groups}
        lists = [found for group in evidence.values() for found in group.candidates]
        proposed = np.hstack([np.full((batch.size, 1), -1, np.int32), *lists])
        proposed.sort(axis=1)
        is_first = np.diff(proposed, axis=1, prepend=-1) != 0
        self.pairs = Pairs(batch, starts_of(is_first.sum(axis=1)), places(proposed[is_first]))
        self.rows, self.queries = rows, rows[self.pairs.queries]
        # How many lists of candidates each was in.
        self.proposals = np.diff(np.flatnonzero(np.append(is_first[proposed >= 0], True)))
        features = {
            f"{name}.{feature}": values
            for name, group in evidence.items()
            for feature, values in group.describe(self.pairs).items()
        }
        self.feature_names = list(features)
        # A row for each feature, and a column for each candidate.
        self.features = np.stack([*features.values()], dtype=np.float32, casting="unsafe")
        self.features *= np.abs(self.features) > _NEGLIGIBLE
        self._known, self._numbers = batch.state.hashtags.names, batch.state.hashtags.numbers
        self._renamed = this_years_forms(batch, self.pairs)
        self._name_new = next(filter(None, (found.name_new for found in evidence.values())), None)

    def are_among(self, queries: Rows, hashtags: list[str]) -> NDArray[np.bool_]:
        """Whether each candidate is one of those pairs of a query and a hashtag's name."""
        numbers = places([self._numbers.get(name, -1) for name in hashtags])
        used, ours = pair_keys(queries, numbers), pair_keys(self.queries, self.pairs.hashtags)
        found = np.isin(ours, used)
        # Naming is slow, so it is left to the new ones of posts that have a hashtag to match.
        unmatched = queries[~np.isin(used, ours)]
        is_new = (self.pairs.hashtags >= len(self._known)) & np.isin(self.queries, unmatched)
        unnumbered = np.append(np.flatnonzero(is_new), np.fromiter(self._renamed, np.intp))
        wanted = set(zip(queries.tolist(), hashtags, strict=True))
        named = zip(self.queries[unnumbered].tolist(), self.names(unnumbered), strict=True)
        found[unnumbered] = [pair in wanted for pair in named]
        return found

    def names(self, at: Rows) -> list[str]:
        """Of the candidates at those places. A query may have this year's form of one twice."""
        known, renamed, name_new = self._known, self._renamed, self._name_new
        rows, hashtags = self.pairs.queries[at].tolist(), self.pairs.hashtags[at].tolist()
        return [
            name_new(row, hashtag - len(known))
            if name_new and hashtag >= len(known)
            else renamed.get(place, known[hashtag])
            for place, row, hashtag in zip(at.tolist(), rows, hashtags, strict=True)
        ]


class FeatureExtractor:
    """Training, scoring and serving all describe their queries here."""

    def __init__(
        self, state: FeatureState, search: Search, options: LearnedOptions, remember: bool = False
    ) -> None:
        self.state, self.options = state, options
        self._retriever = Retriever(state, search, options.neighbours, remember)

    def map_batches(
        self,
        queries: Queries,
        groups: Sequence[str],
        use: Callable[[Candidates], Result],
        texts: TextBatch | None = None,
    ) -> list[Result]:
        """What `use` makes of each batch, so that few batches' features are held at once.

        Batches go by cutoff. A query with no post before its cutoff is in none. The queries'
        `texts`, if the caller has them, are used if one batch takes all as they are.
        """

        def describe(batch: tuple[Rows, int]) -> Result:
            rows, settled = batch
            is_whole = np.array_equal(rows, np.arange(len(queries)))
            read = texts if texts and is_whole else TextBatch(self.state, queries.posts[rows])
            vectors = queries.vectors[rows]
            found = self._retriever.retrieve(vectors, settled)
            return use(Candidates(QueryBatch(read, vectors, found), rows, groups))

        return side_by_side(describe, list(self._batches(queries)))

    def _batches(self, queries: Queries) -> Iterator[tuple[Rows, int]]:
        """Each with the position at which its cutoffs' week starts."""
        cutoffs = days_of(queries.posts, "cutoff")
        order = np.argsort(cutoffs, kind="stable")
        order = order[self.state.posts_before(cutoffs[order]) > 0]
        settled = self.state.posts_before((cutoffs[order] + 3) // 7 * 7 - 3)  # day 0 was a Thursday
        for start in np.unique(settled).tolist():
            rows = order[settled == start]
            # An even number of batches leaves neither of two cores idle at the end.
            pairs = -(-len(rows) // (2 * _POSTS_AT_ONCE))
            for batch in np.array_split(rows, 2 * pairs if len(rows) > _WORTH_SHARING else 1):
                yield batch, start
