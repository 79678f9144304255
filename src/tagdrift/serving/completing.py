"""The hashtags that questions' prefixes may be the start of."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tagdrift.methods.completion.candidates import Shortlists
from tagdrift.methods.completion.matching import having_inside, starting_with
from tagdrift.methods.completion.model import best_of
from tagdrift.methods.completion.table import Sign
from tagdrift.methods.offers.forms import letters_of
from tagdrift.methods.offers.offer import Offer
from tagdrift.methods.ranker.compiled import Places, floats, places
from tagdrift.methods.ranker.state.tokens import hashtag_letters
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.posts.words import word_starts
from tagdrift.serving.controls import Prefix, bare
from tagdrift.serving.hashtag_lookup import HashtagLookup
from tagdrift.serving.selection import Selection
from tagdrift.sources.cells import well_formed

_INNER_LETTERS, _UNMARKED_LETTERS = 2, 4  # typed; the second where no word's start shows
_FEW_STARTS = 10
_IF_INNER = _IF_UNACCENTED = 0.1  # of the odds that it would have if it started as typed
_MOST_INNER = 256  # the newest, of those that have the letters anywhere
_ALIKE, _MANY = 0.2, 0.3  # either makes a text like a hashtag's posts


class Completing:
    def __init__(self, selection: Selection, lookup: HashtagLookup) -> None:
        self._selection, self._lookup = selection, lookup
        self._batch, self._requests = selection.questions.batch, selection.questions.requests
        self._hashtags = self._batch.state.hashtags
        self._known = self._hashtags.count_before(self._batch.cutoffs).tolist()
        prefixes = (well_formed(request.prefix or "") for request in self._requests)
        keys = [hashtag_key(bare(prefix, selection.rule)) for prefix in prefixes]
        self._letters = hashtag_letters(keys)
        self._typed = [Prefix(key, self._letters.string(query)) for query, key in enumerate(keys)]

    def offers(self, counts: Sequence[int]) -> tuple[list[list[Offer]], list[bool]]:
        """From each one's best `counts` matches, and whether it has more than those."""
        starts = [
            starting_with(self._hashtags, self._letters[query], known)
            for query, known in enumerate(self._known)
        ]
        inner = [self._inner(query, found) for query, found in enumerate(starts)]
        offers = self._ranked(starts, inner, counts) + self._extras()
        has_more = [
            len(first) + len(second) > count
            for first, second, count in zip(starts, inner, counts, strict=True)
        ]
        return [*map(self._selection.allowed, self._selection.of(offers, self._typed))], has_more

    def _ranked(
        self, starts: list[Places], inner: list[Places], counts: Sequence[int]
    ) -> list[Offer]:
        found = [places(np.append(*both)) for both in zip(starts, inner, strict=True)]
        matches = Shortlists(self._batch, found, counts)
        pairs = matches.pairs
        shortlists = np.split(pairs.hashtags, pairs.starts[1:-1])
        priors = floats(np.hstack([*map(self._priors, range(len(inner)), shortlists, inner)]))
        best, names, scores = best_of(matches, priors)
        evidence = matches.evidence[:, best]
        is_alike = (evidence[Sign.CLOSEST] >= _ALIKE) | (evidence[Sign.MANY] >= _MANY)
        columns = pairs.queries[best], scores, pairs.hashtags[best], is_alike
        return [
            Offer(query, name, score, number, alike)
            for name, query, score, number, alike in zip(
                names, *(column.tolist() for column in columns), strict=True
            )
        ]

    def _priors(self, query: int, hashtags: Places, inner: Places) -> list[float]:
        """What each one's odds are multiplied by. A later word mostly recalls a well-known one."""
        prefix, names, by_number = self._typed[query], self._hashtags.names, dict[int, float]()
        if len(inner):
            cutoffs = self._batch.cutoffs[query].repeat(len(inner))
            uses = self._batch.state.uses.of(inner, cutoffs).counts
            priors = _IF_INNER * np.sqrt(uses / uses.max())
            by_number = dict(zip(inner.tolist(), priors.tolist(), strict=True))
        return [
            by_number.get(number, 1) * (prefix.is_as_accented_in(names[number]) or _IF_UNACCENTED)
            for number in hashtags.tolist()
        ]

    def _inner(self, query: int, starts: Places) -> Places:
        """Where few start with the letters, those that have a later word which does."""
        typed = self._typed[query].letters
        if len(starts) >= _FEW_STARTS or len(typed) < _INNER_LETTERS:
            return starts[:0]
        found = having_inside(self._hashtags, self._letters[query], self._known[query])
        found = np.setdiff1d(found, starts)[-_MOST_INNER:]
        return places([number for number in found.tolist() if self._has_word(number, typed)])

    def _has_word(self, number: int, typed: str) -> bool:
        spelling = self._lookup.spelling(self._hashtags.names[number])
        if not (starts := word_starts(spelling)):
            is_marked = spelling.istitle()  # as one word
            return not is_marked and (len(typed) >= _UNMARKED_LETTERS or not typed.isascii())
        letters = self._hashtags.letters.string(number)
        tails = (sum(map(str.isalnum, spelling[start:])) for start in starts)
        return any(letters[-tail:].startswith(typed) for tail in tails)

    def _extras(self) -> list[Offer]:
        if not (extras := self._selection.extras):
            return []
        letters = letters_of(extras)
        return [
            replace(offer)
            for place, offer in enumerate(extras)
            if letters.string(place).startswith(self._typed[offer.query].letters)
        ]
