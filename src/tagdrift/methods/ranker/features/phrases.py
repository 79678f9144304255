"""Every short run of a batch's words that no punctuation breaks."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self
from unicodedata import category

import numpy as np

from tagdrift.methods.ranker.compiled import Flags, Keys, Places, places, starts_of
from tagdrift.methods.ranker.state.tokens import Tokens
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.posts.words import MOST_WORDS

_KINDS = "word", "lettered", "capitalised", "upper_case"


@dataclass(frozen=True)
class Shapes:
    """How tokens are written."""

    tokens: Tokens
    before: dict[str, Places]  # for each kind, how many of it come before each token
    joins: Flags  # whether a word carries on from the one before it; one more follows the last

    @classmethod
    def of(cls, tokens: Tokens) -> Self:
        bits = np.fromiter(map(_kinds_of, tokens.written), np.uint8, len(tokens.written))
        kinds = {kind: bits >> place & 1 > 0 for place, kind in enumerate(_KINDS)}
        joins = np.append(kinds["word"] & np.roll(kinds["word"], 1), False)
        joins[tokens.starts] = False
        before = {kind: starts_of(flags) for kind, flags in kinds.items()}
        return cls(tokens, before, joins)


@dataclass(frozen=True)
class Phrases:
    shapes: Shapes
    rows: Places  # their queries
    firsts: Places  # tokens
    ends: Places

    @classmethod
    def of(cls, tokens: Tokens, token_rows: Places) -> Self:
        shapes, runs = Shapes.of(tokens), []
        firsts = np.flatnonzero(np.diff(shapes.before["word"]))
        for words in range(1, MOST_WORDS + 1):
            runs.append(np.stack([firsts, firsts + words]))
            firsts = firsts[shapes.joins[firsts + words]]
        firsts, ends = places(np.hstack(runs))
        return cls(shapes, token_rows[firsts], firsts, ends)

    def __getitem__(self, chosen: Places) -> Self:
        return type(self)(self.shapes, self.rows[chosen], self.firsts[chosen], self.ends[chosen])

    def key(self, place: int) -> str:
        """Of the hashtag that one of them would make."""
        return hashtag_key(
            "".join(self.shapes.tokens.written[self.firsts[place] : self.ends[place]])
        )

    def hashes(self) -> Keys:
        return self.shapes.tokens.letters.hashes_of_runs(self.firsts, self.ends)

    @property
    def words(self) -> Places:
        return places(self.ends - self.firsts)

    @property
    def letters(self) -> Places:
        starts = self.shapes.tokens.letters.starts
        return places(starts[self.ends] - starts[self.firsts])

    def count(self, kind: str) -> Places:
        before = self.shapes.before[kind]
        return places(before[self.ends] - before[self.firsts])

    @property
    def is_name(self) -> Flags:
        return np.equal(self.count("capitalised"), self.words)

    def edges(self) -> tuple[Flags, Flags]:
        """Whether no capitalised word joins on at its start, and at its end."""
        joins, is_capitalised = self.shapes.joins, np.diff(self.shapes.before["capitalised"]) > 0
        before, after = is_capitalised[self.firsts - 1], is_capitalised.take(self.ends, mode="clip")
        return ~(joins[self.firsts] & before), ~(joins[self.ends] & after)

    def tokens(self, skip: int = 0) -> Places:
        """A row for each, of its tokens but the first `skip`. The last one pads the row."""
        at = self.firsts[:, None] + np.arange(skip, MOST_WORDS)
        return places(np.minimum(at, self.ends[:, None] - 1))


@lru_cache(maxsize=2**17)
def _kinds_of(token: str) -> int:
    """A bit for each of `_KINDS`."""
    first, *_ = categories = [*map(category, token)]
    is_lettered = any(kind[0] == "L" for kind in categories)
    flags = first[0] in "LN", is_lettered, first == "Lu" or first[0] == "N", "Ll" not in categories
    return sum(flag << place for place, flag in enumerate(flags))
