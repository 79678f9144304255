"""Hashtags that a post spells out: known ones, and new ones made of its own words."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import places_in_runs
from tagdrift.methods.ranker.compiled import Floats, Places, floats, places, starts_of
from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.group import Evidence, Features, Pairs
from tagdrift.methods.ranker.features.tables import Table, empty_table, matches
from tagdrift.methods.ranker.state.feature_state import Total
from tagdrift.methods.ranker.state.tokens import Letters, hole_terms, pair_keys
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.posts.words import MOST_WORDS

_KNOWN, _NEW = 12, 8  # phrases of a post
_SHORTEST, _LONGEST = 2, 40
_HASHTAGS_OF_A_GRAM = 60
Flags = NDArray[np.bool_]


def spelling(batch: QueryBatch) -> Evidence:
    """A run of the post's words spells the hashtag, which may be new."""
    phrases, state = Phrases(batch), batch.state
    known, hashtags = phrases.known()
    new = phrases.new()
    chosen, rows = np.append(known, new), phrases.rows
    place_of_new = places_in_runs(rows[new])
    numbers = np.append(hashtags, len(state.hashtags) + place_of_new)
    order = np.argsort(rows[chosen], kind="stable")
    chosen, numbers = chosen[order], numbers[order]
    described = phrases.describe(chosen, numbers)
    table = empty_table(batch.size, _KNOWN + _NEW, len(described))
    cells = rows[chosen], places_in_runs(rows[chosen])
    table.hashtags[cells], table.values[cells] = numbers, np.column_stack([*described.values()])
    first_new = np.searchsorted(rows[new], batch.rows)

    holes = (
        state.posts_by_hole[batch.token_terms[:, 1]].before(batch.cutoffs[batch.token_rows]).counts
    )
    hole = np.zeros(batch.size, np.float32)
    np.maximum.at(hole, batch.token_rows, floats(holes / (batch.token_postings.counts[1::2] + 1)))

    def describe(pairs: Pairs) -> Features:
        features = dict(zip(described, pairs.values(table), strict=True))
        odds = features["odds"]
        named = features["capitalised"] * odds
        return features | {
            "odds_lead": pairs.relative(odds),
            "best_odds": pairs.best(odds),
            "best_name": pairs.best(named),
            "hole": hole[pairs.queries],
        }

    return Evidence(
        [table.hashtags], describe, lambda row, place: phrases.key(new[first_new[row] + place])
    )


def letters(batch: QueryBatch) -> Evidence:
    """The post has many of the hashtag's runs of four letters."""
    hashtags, tokens = batch.state.hashtags, batch.tokens
    rows, grams = Letters(tokens.letters.codes, tokens.letters.starts[tokens.starts]).grams()
    having = hashtags.by_gram[grams].before(hashtags.count_before(batch.cutoffs)[rows])
    found, shares, _ = matches(
        having.newest(_HASHTAGS_OF_A_GRAM * (having.counts <= _HASHTAGS_OF_A_GRAM)),
        starts_of(np.bincount(rows, minlength=batch.size)),
        floats(1 / (1 + having.counts / _HASHTAGS_OF_A_GRAM)),
        hashtags.per_gram,
        48,
        np.empty((batch.size, 0), np.int32),
    )
    table = Table(found, floats(shares[:, :, None]))

    def describe(pairs: Pairs) -> Features:
        lengths = hashtags.lengths.take(pairs.hashtags, mode="clip") * (pairs.uses.counts > 0)
        return {"share": pairs.values(table)[0], "length": lengths}

    return Evidence([found[:, :6]], describe)


class Phrases:
    """Every short run of words that no punctuation breaks."""

    def __init__(self, batch: QueryBatch) -> None:
        self._batch, tokens = batch, batch.tokens
        token = pl.first()
        kinds = tokens.written.to_frame().select(
            word=token.str.contains(r"^[\p{L}\p{N}]"),
            letter=token.str.contains(r"\p{L}"),
            marked=token.str.contains(r"^[\p{Lu}\p{N}]"),
            upper=~token.str.contains(r"\p{Ll}"),
        )
        is_word, has_letter, self._is_marked, is_upper = (kind.to_numpy() for kind in kinds)
        # Whether a token carries on from the one before it. One more place follows the last.
        self._joins = np.append(is_word & np.roll(is_word, 1), False)
        self._joins[tokens.starts] = False
        firsts, runs = np.flatnonzero(is_word), []
        for words in range(1, MOST_WORDS + 1):
            runs.append(np.stack([firsts, firsts + words]))
            firsts = firsts[self._joins[firsts + words]]
        self.firsts, self.ends = places(np.hstack(runs))
        self.rows = batch.token_rows[self.firsts]
        self._hashes = tokens.letters.hashes_of_runs(self.firsts, self.ends)
        self._letters, self._marks, self._uppers = (
            np.append(0, flags.cumsum()) for flags in (has_letter, self._is_marked, is_upper)
        )
        self._counts = batch.token_postings.counts.reshape(-1, 2)
        hashtags = batch.state.hashtags
        self._spelt = hashtags.by_spelling[self._hashes].before(
            hashtags.count_before(batch.cutoffs)[self.rows]
        )

    def key(self, phrase: int) -> str:
        return hashtag_key("".join(self._written[self.firsts[phrase] : self.ends[phrase]]))

    def known(self) -> tuple[Places, Places]:
        """Each query's likeliest phrases that spell a known hashtag, and those hashtags."""
        found = np.flatnonzero(self._spelt.counts)
        spelt = self._spelt
        phrases, hashtags = np.tile(found, 2), np.append(spelt.first[found], spelt.last[found])
        promise = self._odds(phrases, hashtags) * (1 + 3 * self._is_name(phrases))
        best = self._best(phrases, hashtags, promise, _KNOWN)
        return phrases[best], hashtags[best]

    def new(self) -> Places:
        """Each query's names and rarest words that spell no known hashtag."""
        starts = self._batch.tokens.letters.starts
        length, words = starts[self.ends] - starts[self.firsts], self.ends - self.firsts
        is_valid = (length >= _SHORTEST) & (length <= _LONGEST) & (self._within(self._letters) > 0)
        is_name = self._within(self._marks) == words
        found = np.flatnonzero(is_valid & (self._spelt.counts == 0) & (is_name | (words == 1)))
        opens, closes = self._edges(found)
        rarity = self._batch.rarity(self._plain_uses(found), self.rows[found])
        is_initial = ~self._joins[self.firsts[found]] & (words[found] == 1)
        promise = rarity + (is_name[found] & ~is_initial) * (0.1 + 0.3 * opens + 0.3 * closes)
        return found[self._best(found, self._hashes[found], promise, _NEW)]

    def describe(self, phrases: Places, hashtags: Places) -> dict[str, Floats]:
        batch, firsts, ends, rows = (
            self._batch,
            self.firsts[phrases],
            self.ends[phrases],
            self.rows[phrases],
        )
        words, starts = ends - firsts, batch.tokens.starts
        opens, closes = self._edges(phrases)
        follows, is_last = firsts > starts[rows], ends == starts[rows + 1]
        after = np.where(is_last, firsts, ends)
        tokens = batch.token_terms[:, 0]
        around = hole_terms(np.where(follows, tokens[firsts - 1], 1), tokens[after])
        holes = (
            batch.state.posts_by_hole[around.ravel()]
            .before(batch.cutoffs[rows].repeat(3))
            .counts.reshape(-1, 3)
        )
        marks = self._marks[starts[1:]] - self._marks[starts[:-1]]
        letters = batch.tokens.letters.starts
        return {
            "words": words,
            "odds": self._odds(phrases, hashtags),
            "rarity": batch.rarity(self._plain_uses(phrases), rows),
            "first_rarity": batch.rarity(self._counts[firsts, 0], rows),
            "last_rarity": batch.rarity(self._counts[ends - 1, 0], rows),
            "opening_rarity": batch.rarity(self._counts[firsts, 1], rows),
            "closing_rarity": np.where(is_last, 2, batch.rarity(self._counts[after, 1], rows)),
            "holes_between": np.where(is_last, 0, holes[:, 0] / batch.cutoffs[rows]),
            "holes_after_left": holes[:, 1]
            / np.where(follows, self._counts[firsts - 1, 0] + 5, batch.cutoffs[rows]),
            "holes_before_right": np.where(is_last, 0, holes[:, 2] / (self._counts[after, 0] + 5)),
            "capitalised": self._within(self._marks, phrases) / words,
            "upper_case": self._within(self._uppers, phrases) / words,
            "numbers": words - self._within(self._letters, phrases),
            "opens": opens + 2 * ~self._joins[firsts],
            "closes": closes + 2 * ~self._joins[ends],
            "inside_another": self._is_inside_another(phrases, hashtags),
            "letters": letters[ends] - letters[firsts],
            "position": (firsts - starts[rows]) / np.diff(starts)[rows],
            "capitals": marks[rows] / np.diff(starts)[rows],
        }

    @cached_property
    def _written(self) -> list[str]:
        return self._batch.tokens.written.to_list()

    def _within(self, running: Places, phrases: Places | slice = slice(None)) -> Places:
        return running[self.ends[phrases]] - running[self.firsts[phrases]]

    def _is_name(self, phrases: Places) -> Flags:
        return self._within(self._marks, phrases) == self.ends[phrases] - self.firsts[phrases]

    def _edges(self, phrases: Places) -> tuple[Flags, Flags]:
        """Whether no capitalised word comes just before, and just after."""
        firsts, ends = self.firsts[phrases], self.ends[phrases]
        before, after = self._is_marked[firsts - 1], self._is_marked.take(ends, mode="clip")
        return ~(self._joins[firsts] & before), ~(self._joins[ends] & after)

    def _plain_uses(self, phrases: Places) -> Places:
        """At most so many posts have it as plain words: those with its rarest pair."""
        firsts, ends = self.firsts[phrases], self.ends[phrases]
        inner = np.minimum(firsts[:, None] + np.arange(1, MOST_WORDS), ends[:, None] - 1)
        return np.where(
            ends - firsts == 1, self._counts[firsts, 0], self._counts[inner, 1].min(axis=1)
        )

    def _odds(self, phrases: Places, hashtags: Places) -> Floats:
        """Of the phrase being written as a hashtag, and not as plain words."""
        uses = self._batch.state.uses
        last = uses.of(hashtags, self._batch.cutoffs[self.rows[phrases]]).last
        return uses.totals[last, Total.USES] * (last >= 0) / (self._plain_uses(phrases) + 2)

    def _is_inside_another(self, phrases: Places, hashtags: Places) -> Flags:
        """Whether a longer phrase around it spells a known hashtag."""
        known = phrases[hashtags < len(self._batch.state.hashtags)]
        longest = np.zeros(len(self._joins), np.int32)
        firsts, ends = self.firsts[known], self.ends[known]
        covered = np.minimum(firsts[:, None] + np.arange(MOST_WORDS), ends[:, None] - 1)
        np.maximum.at(longest, covered.ravel(), (ends - firsts).repeat(MOST_WORDS))
        firsts, ends = self.firsts[phrases], self.ends[phrases]
        return np.minimum(longest[firsts], longest[ends - 1]) > ends - firsts

    def _best(
        self, phrases: Places, keys: NDArray[np.integer], promise: Floats, count: int
    ) -> Places:
        """Where the most promising of each query are among `phrases`, no two with one key."""
        rows = self.rows[phrases]
        order = np.lexsort((-promise, rows))
        keys = pair_keys(rows, keys.astype(np.uint32))[order]
        order = order[np.sort(np.unique(keys, return_index=True)[1])]
        return order[places_in_runs(rows[order]) < count]
