"""Texts as TF-IDF vectors of their words and word pairs. A term is known by its hash."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.sparse import Floats, Sparse, above, by_rows, table, unit_tf_idf, with_values

Hashes = NDArray[np.uint64]

MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, and with no pattern in its bits
_ROW_BITS = 24
# A term in more posts than this says little, and would take most of a search's time.
_MOST_POSTS = 1_500


def _terms_in(words: pl.Series) -> tuple[Hashes, NDArray[np.intp]]:
    """Each distinct pair of a term and a text that has it, in order of term."""
    lengths = words.list.len().to_numpy().astype(np.intp)
    single = words.explode().drop_nulls().hash().to_numpy()
    following = np.roll(single, -1)
    following[lengths.cumsum()[lengths > 0] - 1] = 0  # the last word pairs with the text's end
    hashes = np.vstack([single, (single * MIXER + following) * MIXER])
    rows = np.arange(len(words), dtype=np.uint64).repeat(lengths)
    # One sort of packed keys is several times as fast as an argsort.
    keys = np.sort(hashes >> _ROW_BITS << _ROW_BITS | rows, axis=None)
    keys = keys[_starts_of_runs(keys)]
    return keys >> _ROW_BITS, (keys & (2**_ROW_BITS - 1)).astype(np.intp)


def _starts_of_runs(values: Hashes) -> NDArray[np.intp]:
    return np.flatnonzero(np.diff(values, prepend=~values[:1]))


@dataclass(frozen=True)
class TermIndex:
    hashes: Hashes  # rising
    incidence: Sparse  # terms by posts. A last, empty row stands for every other term

    @classmethod
    def of(cls, words: pl.Series) -> Self:
        """From each post's list of words."""
        hashes, posts = _terms_in(words)
        starts = _starts_of_runs(hashes)
        lengths = np.append(np.diff(starts, append=len(hashes)), 0)
        beyond = np.uint64(np.iinfo(np.uint64).max)
        return cls(np.append(hashes[starts], beyond), by_rows(lengths, posts, 1, len(words)))

    def before(self, post: int) -> Self:
        return type(self)(self.hashes, self.incidence[:, :post])

    @cached_property
    def postings(self) -> Sparse:
        """Terms by posts, whose columns are the posts' `vectors`."""
        weights = unit_tf_idf(self._idf.repeat(self._counts), self.incidence.indices)
        weights[(self._counts > _MOST_POSTS).repeat(self._counts)] = 0
        return above(0, with_values(self.incidence, weights))

    def vectors(self, words: pl.Series) -> Sparse:
        """Of unit length, less the terms that are too common to search by, or not there."""
        hashes, rows = _terms_in(words)
        terms = self._find(hashes)
        weights, counts = unit_tf_idf(self._idf[terms], rows), self._counts[terms]
        kept = (counts > 0) & (counts <= _MOST_POSTS)
        return table(rows[kept], terms[kept], weights[kept], (len(words), len(self.hashes)))

    def rarity(self, words: pl.Series) -> Floats:
        """Of single words: 1 for one that no post has, and 0 for one that all have."""
        terms = self._find(words.str.to_lowercase().hash().to_numpy() >> _ROW_BITS)
        return np.asarray(self._idf[terms] / self._idf[-1])

    def _find(self, hashes: Hashes) -> NDArray[np.intp]:
        places = np.searchsorted(self.hashes, hashes)
        return np.where(self.hashes[places] == hashes, places, len(self.hashes) - 1)

    @cached_property
    def _counts(self) -> NDArray[np.intp]:
        return np.diff(np.asarray(self.incidence.indptr))

    @cached_property
    def _idf(self) -> Floats:
        return np.asarray(np.log((2 + self.incidence.shape[1]) / (1 + self._counts)), np.float32)
