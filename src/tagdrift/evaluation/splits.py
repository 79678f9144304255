"""Holding posts out of training."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tagdrift.digests import text_hashes
from tagdrift.posts.identity import is_issued

if TYPE_CHECKING:
    pass


def without_held_out(
    posts: pl.DataFrame, share: float, purpose: str = "test"
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The posts to train on, and about `share` of them held out by a hash of the id.

    Any other post with the platform's id or the text of a held-out one is in neither. Splits for
    different purposes are independent of each other.
    """
    if not share:
        return posts, posts.clear()
    hashes = np.asarray(text_hashes(f"{purpose} {post_id}" for post_id in posts["id"]))
    chosen = posts.filter(hashes / 2**64 < share)
    is_known = [pl.col(name).is_in(chosen[name].implode()) for name in ("id", "text")]
    post_id, text = pl.col("id"), pl.col("text")
    is_first = [post_id.is_first_distinct() | ~is_issued(post_id), text.is_first_distinct()]
    return posts.filter(~pl.any_horizontal(is_known)), chosen.filter(is_first)
