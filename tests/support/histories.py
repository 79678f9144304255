"""Histories in memory, with vectors that need no model: the sum of a random one for each word."""

import zlib
from datetime import datetime

import numpy as np
import polars as pl

from tagdrift.methods.interface import Queries
from tagdrift.methods.ranker.state.tokens import word_lists
from tagdrift.pipeline.history import history_in_memory
from tagdrift.posts.hashtags import find_hashtags, with_keys, without_hashtags
from tagdrift.posts.schema import week_of
from tagdrift.settings.schema import Settings


def vectors_of(texts):
    def of_word(word):
        return np.random.default_rng(zlib.crc32(word.encode())).normal(size=32)

    sums = np.array([sum(map(of_word, text.lower().split() or [""])) for text in texts])
    return (sums / np.linalg.norm(sums, axis=1)[:, None]).astype(np.float16)


def posts_of(rows):
    """From rows as `invent_posts` gives them."""
    text = pl.col("text")
    posts = pl.DataFrame(rows, schema_overrides={"author": pl.String}).with_columns(
        created_at=pl.Series([datetime.fromisoformat(row["created_at"]) for row in rows]),
        author_id=pl.lit(None, pl.String),
        spellings=find_hashtags(text),
    )
    posts = posts.with_columns(
        word_lists(posts["text"]), text=without_hashtags(text), week=week_of()
    )
    return with_keys(posts).sort("created_at", "id")


def history_of_rows(rows):
    posts = posts_of(rows)
    weekly = [vectors_of(week["text"]) for week in posts.partition_by("week")]
    return history_in_memory(posts, weekly, Settings())


def queries_of(texts, at, author=None):
    """With every post before `at` in view."""
    posts = pl.DataFrame({"text": texts}).with_columns(
        author=pl.lit(author, pl.String),
        author_id=pl.lit(None, pl.String),
        created_at=at,
        cutoff=at,
    )
    return Queries.of(posts, vectors_of(texts))
