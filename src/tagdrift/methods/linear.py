"""Ridge regression from the TF-IDF of a post's words and word pairs to its hashtags."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from tagdrift.methods.interface import PREDICTIONS, Queries, ranked
from tagdrift.methods.options import LinearOptions
from tagdrift.methods.ridge import ridge
from tagdrift.methods.sparse import Sparse, table, unit_tf_idf
from tagdrift.neural.devices import Device
from tagdrift.posts.words import words_of

# More posts than this are solved in parts, and averaged: a part's vectors stay in the CPU's cache.
_POSTS_PER_PART = 8_000
_SMALLEST_WEIGHT = 0.01
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Linear:
    terms: pl.DataFrame  # term, idf
    hashtags: pl.DataFrame  # hashtag, share
    weights: Sparse  # terms by hashtags

    @classmethod
    def fit(cls, posts: pl.DataFrame, options: LinearOptions) -> Self:
        counts = _term_counts(posts["text"])
        terms = _vocabulary(counts, posts.height)
        features = _tf_idf(counts, terms, posts.height)
        uses = posts.select(hashtag="hashtags").with_row_index("post").explode("hashtag")
        hashtags = uses.group_by("hashtag").agg(share=pl.len() / posts.height).sort("hashtag")
        uses = uses.join(hashtags.with_row_index("column"), on="hashtag")
        cells = uses["post"].to_numpy(), uses["column"].to_numpy()
        labels = table(*cells, 1, (posts.height, hashtags.height))
        parts = -(-posts.height // _POSTS_PER_PART)
        weights = sum(
            ridge(features[part::parts], labels[part::parts], options.penalty, _SMALLEST_WEIGHT)
            for part in range(parts)
        )
        return cls(terms, hashtags, weights / parts)

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        features = _tf_idf(_term_counts(queries.posts["text"]), self.terms, len(queries))
        # Too little to matter, except to a post that has no known word.
        prior = 1e-4 * self.hashtags["share"].to_numpy().astype(np.float32)
        found = [PREDICTIONS.to_frame()]
        for first in range(0, len(queries), _ROWS_AT_ONCE):
            scores = (features[first : first + _ROWS_AT_ONCE] @ self.weights).toarray() + prior
            positions = first + np.arange(len(scores))
            found.append(ranked(scores, positions, self.hashtags["hashtag"], top))
        return pl.concat(found)

    def save(self, folder: Path) -> None:
        entries = self.weights.tocoo()
        weights = pl.DataFrame({"term": entries.row, "column": entries.col, "value": entries.data})
        frames = {"terms": self.terms, "hashtags": self.hashtags, "weights": weights}
        for name, frame in frames.items():
            with (folder / f"{name}.parquet").open("wb") as file:
                frame.write_parquet(file)

    @classmethod
    def load(cls, folder: Path, options: LinearOptions, device: Device) -> Self:
        terms, hashtags, entries = (
            pl.read_parquet((folder / f"{name}.parquet").read_bytes())
            for name in ("terms", "hashtags", "weights")
        )
        rows, columns, values = (column.to_numpy() for column in entries)
        return cls(terms, hashtags, table(rows, columns, values, (terms.height, hashtags.height)))


def _term_counts(texts: pl.Series) -> pl.DataFrame:
    """How often each `post` has each `term`: a word, or two that follow each other."""
    by_post = texts.to_frame("text").select(term=words_of(pl.col("text"))).with_row_index("post")
    words = by_post.explode("term").drop_nulls()
    post, term = pl.col("post"), pl.col("term")
    pairs = words.with_columns(term + " " + term.shift(-1)).filter(post == post.shift(-1))
    return pl.concat([words, pairs]).group_by("post", "term").len("count")


def _vocabulary(counts: pl.DataFrame, posts: int) -> pl.DataFrame:
    used = counts.group_by("term").len().filter(pl.col("len") > 1).sort("term")
    return used.select("term", idf=((1 + posts) / (1 + pl.col("len"))).log() + 1)


def _tf_idf(counts: pl.DataFrame, terms: pl.DataFrame, posts: int) -> Sparse:
    entries = counts.join(terms.with_row_index("column"), on="term").sort("post", "column")
    rows, columns = entries["post"].to_numpy(), entries["column"].to_numpy()
    weights = ((1 + entries["count"].log()) * entries["idf"]).to_numpy()
    return table(rows, columns, unit_tf_idf(weights, rows), (posts, terms.height))
