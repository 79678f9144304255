"""Choosing posts by their ids, so that one coming or going barely changes the choice."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.digests import text_hashes
from tagdrift.posts.schema import who_wrote

Hashes = NDArray[np.uint64]

# An author may have so many posts, or so many times as many as nine authors in ten stay within.
_ALWAYS_ALLOWED, _TIMES_THE_USUAL = 20, 4


def id_hashes(posts: pl.DataFrame) -> Hashes:
    return np.asarray(text_hashes(posts["id"].to_list()) if posts.height else [], np.uint64)


def draws(hashes: Hashes, salts: int | NDArray[np.integer]) -> NDArray[np.float64]:
    """A number from 0 to 1 for each hash and salt, by SplitMix64."""
    mixed = hashes + np.atleast_1d(salts + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray((mixed >> 11) / 2**53)


def sample_by_id(posts: pl.DataFrame, limit: int) -> NDArray[np.intp]:
    """Rising positions of at most `limit` posts."""
    if posts.height <= limit:
        return np.arange(posts.height)
    return np.sort(np.argsort(id_hashes(posts))[:limit])


def fair_order(posts: pl.DataFrame) -> NDArray[np.intp]:
    """Positions in a random order, less the posts that would let one author dominate."""
    order = np.argsort(id_hashes(posts), kind="stable")
    authors = posts.select(author=who_wrote())[order]
    usual = authors["author"].drop_nulls().unique_counts().quantile(0.9, "lower") or 0
    most = max(_ALWAYS_ALLOWED, _TIMES_THE_USUAL * usual)
    is_allowed = (pl.int_range(pl.len()).over("author") < most) | pl.col("author").is_null()
    return np.compress(authors.select(is_allowed).to_series().to_numpy(), order)


def fair_sample(posts: pl.DataFrame, limit: int) -> NDArray[np.intp]:
    """Rising positions of at most `limit` posts, to score a method on."""
    return np.sort(fair_order(posts)[:limit])
