"""Who wrote each post. An author's number is the position of their first one."""

import numpy as np
import polars as pl

from tagdrift.methods.ranker.compiled import Keys, Places, places
from tagdrift.methods.ranker.state.inverted_index import InvertedIndex, Postings
from tagdrift.methods.ranker.state.tokens import Letters
from tagdrift.search.growing import extended

UNKNOWN = -1


class Authors:
    def __init__(self) -> None:
        self.of_posts: Places = np.empty(0, np.int32)
        self._firsts: Places = np.empty(0, np.int32)  # every author's number
        self._posts_by_name = InvertedIndex()  # under a post's stable id, and under its handle
        self._posts_by_identity = InvertedIndex()  # under its stable id, or else its handle
        self._posts_by_author = InvertedIndex()

    def append(self, posts: pl.DataFrame) -> None:
        at = len(self.of_posts) + np.arange(posts.height)
        names, is_given = _names(posts)
        self._posts_by_name.append(names[is_given], at.repeat(2)[is_given.ravel()])
        own_name = np.where(is_given[:, 0], names[:, 0], names[:, 1])
        is_signed = is_given.any(axis=1)
        self._posts_by_identity.append(own_name[is_signed], at[is_signed])
        numbers = np.where(is_signed, self._posts_by_identity[own_name].first, UNKNOWN)
        self.of_posts = extended(self.of_posts, numbers)
        self._firsts = extended(self._firsts, at[numbers == at])
        self._posts_by_author.append(numbers[is_signed], at[is_signed])

    def find(self, posts: pl.DataFrame, cutoffs: Places) -> Places:
        """By stable id, or else by handle, which means whoever had it last."""
        names, is_given = _names(posts)
        last = self._posts_by_name[names.ravel()].before(cutoffs.repeat(2)).last.reshape(-1, 2)
        by_id, by_handle = np.where(is_given & (last >= 0), self.of_posts[last], UNKNOWN).T
        return places(np.where(by_id == UNKNOWN, by_handle, by_id))

    def posts_of(self, authors: Places) -> Postings:
        return self._posts_by_author[authors]

    def count_before(self, cutoffs: Places) -> Places:
        return places(np.searchsorted(self._firsts, cutoffs))


def _names(posts: pl.DataFrame) -> tuple[Keys, np.ndarray]:
    """A row for each post: the hashes of its author's id and handle, and which of them it has."""
    ids = [name or "" for name in posts["author_id"].to_list()]
    handles = [(name or "").lower().removeprefix("@") for name in posts["author"].to_list()]
    letters = Letters.of(ids + handles)
    return letters.hashes().reshape(2, -1).T, np.diff(letters.starts).reshape(2, -1).T > 0
