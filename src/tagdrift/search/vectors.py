"""The stored float16 vectors of several weeks, and exact arithmetic on chosen ones."""

from collections.abc import Callable, Sequence

import faiss
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Positions = NDArray[np.intp]

MISSING = -1  # pads a row of posts

_ROWS_AT_ONCE = 512  # widened, they stay in a core's own cache


def widened(vectors: NDArray[np.float16]) -> Floats:
    """What `astype(float32)` gives for finite numbers, at six times its speed."""
    bits = np.asarray(vectors).view(np.int16).astype(np.int32, order="C")
    bits <<= 13  # the exponent and the fraction, into their places
    bits &= ~0x7000_0000  # the sign had spread into the exponent's three new bits
    wide = bits.view(np.float32)
    wide *= np.float32(2.0 ** (127 - 15))  # from one exponent bias to the other
    return wide


class Vectors:
    """Posts are numbered straight through the weeks."""

    def __init__(self, weeks: Sequence[NDArray[np.float16]]) -> None:
        self._weeks = [np.asarray(week) for week in weeks]  # a memmap is slow to index
        self._firsts = np.cumsum([0, *map(len, weeks)])

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def of(self, posts: Positions) -> Floats:
        """The vectors of `posts`, which are in rising order."""
        rows = np.empty((len(posts), self._weeks[0].shape[1]), np.float16)
        cuts = np.searchsorted(posts, self._firsts)
        for week in np.flatnonzero(np.diff(cuts)).tolist():
            run = slice(cuts[week], cuts[week + 1])
            rows[run] = self._weeks[week].take(posts[run] - self._firsts[week], axis=0)
        return widened(rows)

    def products(self, queries: Floats, posts: Positions) -> Floats:
        """Of each query with each post of its row."""
        return self._pairs(faiss.pairwise_indexed_inner_product, queries, posts, -np.inf)

    def distances(self, queries: Floats, posts: Positions) -> Floats:
        """Squared, from each query to each post of its row."""
        return self._pairs(faiss.pairwise_indexed_L2sqr, queries, posts, np.inf)

    def _pairs(
        self, measure: Callable[..., None], queries: Floats, posts: Positions, padding: float
    ) -> Floats:
        """Goes by post, so that each is read and widened once, in the order of the disk."""
        if queries.shape != (len(posts), self._weeks[0].shape[1]) or (posts >= len(self)).any():
            raise IndexError("The queries and posts do not fit these vectors.")
        places = np.flatnonzero(posts != MISSING)
        # One sort of packed keys is several times as fast as an argsort.
        keys = np.sort(posts.ravel()[places].astype(np.int64) << 32 | places)
        post, places = keys >> 32, keys & 0xFFFF_FFFF
        is_new = np.diff(post, prepend=MISSING) != 0
        query, row = places // posts.shape[1], (is_new.cumsum() - 1) % _ROWS_AT_ONCE
        distinct, cuts = post[is_new], [*np.flatnonzero(is_new)[::_ROWS_AT_ONCE], len(post)]

        values = np.empty(len(post), np.float32)
        for block, run in enumerate(map(slice, cuts, cuts[1:])):
            rows = self.of(distinct[block * _ROWS_AT_ONCE :][:_ROWS_AT_ONCE])
            arrays = queries, query[run], rows, row[run], values[run]
            measure(rows.shape[1], len(values[run]), *map(faiss.swig_ptr, arrays))
        result = np.full(posts.size, padding, np.float32)
        result[places] = values
        return result.reshape(posts.shape)
