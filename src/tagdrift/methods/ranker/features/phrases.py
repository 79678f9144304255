"""Every short run of a batch's words that no punctuation breaks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from tagdrift.methods.ranker.compiled import Flags, Keys, Places, places, starts_of
from tagdrift.methods.ranker.state.tokens import Tokens
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.posts.words import MOST_WORDS

_KINDS = {
    "word": r"^[\p{L}\p{N}]",
    "lettered": r"\p{L}",
    "capitalised": r"^[\p{Lu}\p{N}]",
    "upper_case": r"^\P{Ll}+$",
}


@dataclass(frozen=True)
class Shapes:
    """How tokens are written."""

    tokens: Tokens
    written: list[str]
    before: dict[str, Places]  # for each kind, how many of it come before each token
    joins: Flags  # whether a word carries on from the one before it; one more follows the last

    @classmethod
    def of(cls, tokens: Tokens) -> Self:
        tests = {kind: pl.first().str.contains(pattern) for kind, pattern in _KINDS.items()}
        kinds = {
            column.name: column.to_numpy() for column in tokens.written.to_frame().select(**tests)
        }
        joins = np.append(kinds["word"] & np.roll(kinds["word"], 1), False)
        joins[tokens.starts] = False
        before = {kind: starts_of(flags) for kind, flags in kinds.items()}
        return cls(tokens, tokens.written.to_list(), before, joins)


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
        return hashtag_key("".join(self.shapes.written[self.firsts[place] : self.ends[place]]))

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
