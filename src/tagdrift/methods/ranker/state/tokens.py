"""Texts as hashes of their words. The hash is FNV-1a, which no library's version changes.

Weeks store these hashes, so a change to what a token is needs their filter stage to run again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.ranker.compiled import (
    Keys,
    Places,
    kernel,
    keys_of,
    places,
    run_numbers,
    starts_of,
)
from tagdrift.posts.hashtags import HOLE, with_holes_marked
from tagdrift.posts.words import folded, tokens_of

Words = NDArray[np.uint32]

TEXT_START = 1  # stands for the word before the first

_BASIS, _PRIME = 0xCBF29CE484222325 - 2**64, 0x100000001B3
_GRAM = 4
_TEXTS_AT_ONCE = 20_000
_TOKENS = tokens_of(pl.col("text"))
_MARKED_TOKENS = tokens_of(with_holes_marked(pl.col("text")))
_WORD_LISTS = pl.List(pl.UInt32)
_NO_JOINERS = str.maketrans("", "", " .-")


@dataclass(frozen=True)
class Letters:
    """Strings laid end to end, so that a run of them hashes like one string."""

    codes: NDArray[np.uint32]
    starts: Places

    @classmethod
    def of(cls, strings: Sequence[str]) -> Self:
        codes = np.frombuffer(bytearray("".join(strings), "utf-32-le"), np.uint32)
        return cls(codes, starts_of(np.fromiter(map(len, strings), np.int32, len(strings))))

    def __getitem__(self, string: int) -> NDArray[np.uint32]:
        return self.codes[self.starts[string] : self.starts[string + 1]]

    def string(self, place: int) -> str:
        return self[place].tobytes().decode("utf-32-le")

    def hashes(self) -> Keys:
        return _fnv(self.codes, self.starts[:-1], self.starts[1:])

    def words(self, strings: Places | slice = slice(None)) -> Words:
        """The hashes by which posts are found that have those strings as words."""
        hashes = _fnv(self.codes, self.starts[:-1][strings], self.starts[1:][strings])
        return np.asarray(hashes ^ hashes >> 32).astype(np.uint32)

    def hashes_of_runs(self, firsts: Places, ends: Places) -> Keys:
        return _fnv(self.codes, self.starts[firsts], self.starts[ends])

    def outlines(self) -> Keys:
        """A row for each string: keys of its first three letters, and of its first and last two.

        One slip of the keyboard leaves one of them whole, unless it is in the first letter.
        """
        firsts, ends = self.starts[:-1, None], self.starts[1:, None]
        at = np.hstack([firsts + np.arange(3), firsts, ends - 2, ends - 1]).clip(firsts, ends - 1)
        codes = np.append(self.codes, 0).astype(np.int64)[at].reshape(-1, 2, 3)
        return keys_of((codes << [42, 21, 0]).sum(axis=2))

    def grams(self) -> tuple[Places, Keys]:
        """Each distinct pair of a string and a run of four of its letters."""
        string = run_numbers(self.starts)
        firsts = places(np.flatnonzero(string[_GRAM - 1 :] == string[: 1 - _GRAM]))
        return distinct(string[firsts], _fnv(self.codes, firsts, firsts + _GRAM))


@dataclass(frozen=True)
class Tokens:
    """The words, mentions and punctuation of some texts."""

    starts: Places  # of each text's
    written: list[str]
    letters: Letters  # as they are compared: see `folded`

    @classmethod
    def of(cls, texts: pl.Series) -> Self:
        lists = texts.to_frame("text").select(_TOKENS).to_series().to_list()
        written = [*chain.from_iterable(lists)]
        return cls(starts_of([*map(len, lists)]), written, Letters.of([*map(folded, written)]))

    @property
    def words(self) -> Words:
        return self.letters.words()


def hashtag_letters(names: Iterable[str]) -> Letters:
    """A label such as `sql-server` gets those of the words that would spell it."""
    return Letters.of([folded(name).translate(_NO_JOINERS) for name in names])


def word_lists(written: pl.Series) -> pl.Series:
    """A week's share of the state: for each post, the hashes of its tokens and of its holes."""
    parts = (
        written.slice(first, _TEXTS_AT_ONCE) for first in range(0, len(written), _TEXTS_AT_ONCE)
    )
    return pl.concat([pl.Series("words", [], _WORD_LISTS), *map(_word_lists, parts)])


def _word_lists(written: pl.Series) -> pl.Series:
    """Most tokens recur, so Python folds and hashes only the distinct ones."""
    tokens = written.to_frame("text").lazy().select(_MARKED_TOKENS).collect().to_series()
    vocabulary = tokens.explode().drop_nulls().unique()
    words = Letters.of([*map(folded, vocabulary.to_list())]).words()
    hashed = tokens.list.eval(pl.element().replace_strict(vocabulary, words))
    return hashed.cast(_WORD_LISTS).alias("words")  # an empty vocabulary leaves them as strings


def closed_up(words: Words, starts: Places) -> tuple[Words, Places, NDArray[np.bool_]]:
    """Without the marks of holes, and whether a hole came just before each word that is left."""
    is_hole = words == Letters.of([HOLE]).words()[0]
    follows = np.roll(is_hole, 1)
    follows[starts[starts < len(words)]] = False
    return words[~is_hole], starts_of(~is_hole)[starts], follows[~is_hole]


def hole_terms(left: NDArray[np.integer], right: NDArray[np.integer]) -> Keys:
    """A row for each hole between two words: the keys of both, of the left and of the right."""
    return np.column_stack([pair_keys(left, right), pair_keys(left, 0 * right), right])


def terms_of(words: Words, starts: Places) -> Keys:
    """A row for each token: its own key, and that of the pair that it ends."""
    previous = np.roll(words, 1)
    previous[starts[:-1][np.diff(starts) > 0]] = TEXT_START
    return np.column_stack([words, pair_keys(previous, words)])


def pair_keys(left: NDArray[np.integer], right: NDArray[np.integer]) -> Keys:
    return left.astype(np.int64) << 32 | right


def distinct(rows: Places, hashes: Keys) -> tuple[Places, Keys]:
    """In order of row. Only 32 bits of each hash are kept, so that one sort does it."""
    keys = np.sort(pair_keys(rows, (hashes ^ hashes >> 32) & 0xFFFF_FFFF))
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return places(keys >> 32), keys & 0xFFFF_FFFF


@kernel
def _fnv(codes: NDArray[np.uint32], starts: Places, ends: Places) -> Keys:
    hashes = np.empty(len(starts), np.int64)
    for at in range(len(starts)):
        value = np.int64(_BASIS)
        for letter in range(starts[at], ends[at]):
            value = (value ^ np.int64(codes[letter])) * _PRIME
        hashes[at] = value
    return hashes
