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
# and is empty for a short one.
DRAFT = pl.Schema({"post": pl.UInt32(), "text": pl.String(), "inside": pl.List(pl.String)})

_MOST_POSTS = 720
_FEWEST_WORDS, _MOST_WORDS = 2, 16
_BEGINNINGS = 0.4  # of the short drafts; the others are a sentence, or its beginning
_SENTENCE = r"\S.*?(?:[.!?]+\s|[\u3002\uff01\uff1f]|$)"


def drafted_share(posts: int) -> float:
    """It moves in steps, so that erasing a post hardly ever calls for a new draft to be encoded."""
    return float(min(1, 2 ** (math.floor(2 * math.log2(_MOST_POSTS / posts)) / 2)))


def drafts_of(posts: pl.DataFrame, written: pl.Series) -> pl.DataFrame:
    """Of a sample of a week's posts: the whole text, and a short piece of it."""
    hashes = id_hashes(posts)
    chosen = np.flatnonzero(hashes / 2**64 <= drafted_share(posts.height))
    sample = pl.DataFrame(
        {
            "post": pl.Series(chosen, dtype=pl.UInt32),
            "text": written.gather(chosen),
            "used": posts["hashtags"].gather(chosen),
            "draw": draws(hashes[chosen], 0),
        }
    )
    text, inside = pl.col("text"), pl.col("used").list.set_intersection("hashtags").list.sort()
    sample = sample.with_columns(with_hashtags_inside(text))
    sample = with_keys(sample.with_columns(spellings=find_hashtags(text), text=written_out(text)))
    sample = sample.filter(has_word(text))
    whole = sample.select("post", text, inside=inside).filter(pl.col("inside").list.len() > 0)
    short = sample.select("post", _piece(text, pl.col("draw")), inside=pl.lit([], DRAFT["inside"]))
    return pl.concat([whole, short]).filter(has_word(text))


def _piece(text: pl.Expr, draw: pl.Expr) -> pl.Expr:
    """The text's first few words, or one of its sentences, as a number from 0 to 1 decides."""
    is_beginning, sentences = draw < _BEGINNINGS, text.str.extract_all(_SENTENCE)
    place = ((draw - _BEGINNINGS) / (1 - _BEGINNINGS) * sentences.list.len()).clip(0).cast(pl.Int32)
    source = pl.when(is_beginning).then(text).otherwise(sentences.list.get(place).str.strip_chars())
    words = _FEWEST_WORDS + (draw / _BEGINNINGS).clip(0, 1) * (_MOST_WORDS - _FEWEST_WORDS)
    return source.str.split(" ").list.head(words.cast(pl.Int32)).list.join(" ").alias("text")
