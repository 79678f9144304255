"""The hashtags that posts have used, numbered in order of first use, and found by their letters."""

import numpy as np
import polars as pl

from tagdrift.methods.ranker.compiled import Floats, Places, places
from tagdrift.methods.ranker.state.inverted_index import InvertedIndex
from tagdrift.methods.ranker.state.tokens import Letters, hashtag_letters
from tagdrift.posts.hashtags import YEAR_IN_NAME
from tagdrift.search.growing import extended


class Hashtags:
    def __init__(self) -> None:
        self.names: list[str] = []
        self.numbers: dict[str, int] = {}
        self.by_spelling, self.by_gram = InvertedIndex(), InvertedIndex()
        self.by_outline = InvertedIndex()
        # As words are compared: with no case, accent or underscore.
        self.letters = Letters(np.empty(0, np.uint32), extended(np.empty(0, np.int32), [0]))

        self.lengths: Places = np.empty(0, np.int32)
        self.years: Places = np.empty(0, np.int32)  # the one in its name, or 0
        self.per_gram: Floats = np.empty(0, np.float32)
        self._first_posts: Places = np.empty(0, np.int32)

    def __len__(self) -> int:
        return len(self.names)

    def append(self, used: pl.Series, posts: Places) -> Places:
        """Returns the number of each of `used`, which those posts have."""
        firsts = used.arg_unique()
        names = used.gather(firsts)
        is_new = pl.Series([name not in self.numbers for name in names], dtype=pl.Boolean)
        self._add(names.filter(is_new), posts[firsts.filter(is_new)])
        numbers = places([self.numbers[name] for name in names])
        return places(numbers[used.cast(pl.Enum(names)).to_physical().to_numpy()])

    def count_before(self, cutoffs: Places) -> Places:
        return places(np.searchsorted(self._first_posts, cutoffs))

    def _add(self, names: pl.Series, posts: Places) -> None:
        numbers, letters = len(self) + np.arange(len(names)), hashtag_letters(names.to_list())
        self.numbers.update(zip(names, numbers.tolist(), strict=True))
        self.names += names.to_list()

        self.letters = Letters(
            extended(self.letters.codes, letters.codes),
            extended(self.letters.starts, len(self.letters.codes) + letters.starts[1:]),
        )
        self.lengths = extended(self.lengths, np.diff(letters.starts))
        self.years = extended(
            self.years, names.str.extract(YEAR_IN_NAME).cast(pl.Int32).fill_null(0)
        )
        self._first_posts = extended(self._first_posts, posts)
        self.by_spelling.append(letters.hashes(), numbers)
        self.by_outline.append(letters.outlines().ravel(), numbers.repeat(2))
        rows, grams = letters.grams()
        self.by_gram.append(grams, numbers[rows])
        self.per_gram = extended(self.per_gram, 1 / (np.bincount(rows, minlength=len(names)) + 1))
