"""Posts as their authors would have typed them before asking for hashtags."""

import math

import numpy as np
import polars as pl

from tagdrift.posts.hashtags import (
    find_hashtags,
    has_word,
    with_hashtags_inside,
    with_keys,
    written_out,
)
from tagdrift.posts.sampling import draws, id_hashes

# `post` is a position in the week. `inside` has the hashtags that a whole draft writes out,
# and is empty for one that is cut short.
DRAFT = pl.Schema({"post": pl.UInt32(), "text": pl.String(), "inside": pl.List(pl.String)})

_MOST_POSTS = 720
_CUT_SHARE, _FEWEST_WORDS, _MOST_WORDS = 0.3, 2, 14


def drafted_share(posts: int) -> float:
    """It moves in steps, so that erasing a post hardly ever calls for a new draft to be encoded."""
    return float(min(1, 2 ** (math.floor(2 * math.log2(_MOST_POSTS / posts)) / 2)))


def drafts_of(posts: pl.DataFrame, written: pl.Series) -> pl.DataFrame:
    """Of a sample of a week's posts: the whole text, and for some the first few words too."""
    hashes = id_hashes(posts)
    chosen = np.flatnonzero(hashes / 2**64 <= drafted_share(posts.height))
    sample = pl.DataFrame(
        {
            "post": pl.Series(chosen, dtype=pl.UInt32),
            "text": written.gather(chosen),
            "used": posts["hashtags"].gather(chosen),
            "cut": draws(hashes[chosen], 0) / _CUT_SHARE,
        }
    )
    text, cut = pl.col("text"), pl.col("cut")
    sample = sample.with_columns(with_hashtags_inside(text))
    sample = with_keys(sample.with_columns(spellings=find_hashtags(text), text=written_out(text)))
    whole = sample.select("post", text, inside=pl.col("used").list.set_intersection("hashtags"))
    words = (_FEWEST_WORDS + cut * (1 + _MOST_WORDS - _FEWEST_WORDS)).cast(pl.Int32)
    begun = sample.filter(cut < 1).select(
        "post",
        text.str.split(" ").list.head(words).list.join(" "),
        inside=pl.lit([], DRAFT["inside"]),
    )
    whole = whole.filter(pl.col("inside").list.len() > 0).with_columns(pl.col("inside").list.sort())
    return pl.concat([whole, begun]).filter(has_word(text))
