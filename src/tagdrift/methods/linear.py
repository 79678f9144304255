"""Ridge regression from the TF-IDF of a post's words and word pairs to its hashtags."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from tagdrift.methods.interface import PREDICTIONS, Queries, ranked
from tagdrift.methods.options import LinearOptions
from tagdrift.methods.ridge import Sparse, predictions, ridge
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
        terms, counts = _vocabulary(_terms_in(posts["text"]), posts.height)
        features = _tf_idf(counts, terms)
        uses = posts.select(hashtag="hashtags").with_row_index("post").explode("hashtag")
        hashtags = uses.group_by("hashtag").agg(share=pl.len() / posts.height).sort("hashtag")
        uses = uses.join(hashtags.with_row_index("column"), on="hashtag")
        cells = uses["post"].to_numpy(), uses["column"].to_numpy()
        labels = _table(*cells, 1, (posts.height, hashtags.height))
        parts = -(-posts.height // _POSTS_PER_PART)
        weights = sum(
            ridge(features[part::parts], labels[part::parts], options.penalty, _SMALLEST_WEIGHT)
            for part in range(parts)
        )
        return cls(terms, hashtags, weights / parts)

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        counts = _counts(_terms_in(queries.posts["text"]), self.terms, len(queries))
        features = _tf_idf(counts, self.terms)
        # Too little to matter, except to a post that has no known word.
        prior = 1e-4 * self.hashtags["share"].to_numpy().astype(np.float32)
        found = [PREDICTIONS.to_frame()]
        for first in range(0, len(queries), _ROWS_AT_ONCE):
            scores = predictions(features[first : first + _ROWS_AT_ONCE], self.weights) + prior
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
        return cls(terms, hashtags, _table(rows, columns, values, (terms.height, hashtags.height)))


def _terms_in(texts: pl.Series) -> pl.DataFrame:
    """A row for each time that a `post` has a `term`: a word, or two that follow each other."""
    by_post = texts.to_frame("text").select(term=words_of(pl.col("text"))).with_row_index("post")
    words = by_post.explode("term").drop_nulls()
    post, term = pl.col("post"), pl.col("term")
    pairs = words.with_columns(term + " " + term.shift(-1)).filter(post == post.shift(-1))
    return pl.concat([words, pairs], rechunk=True)


def _counts(written: pl.DataFrame, terms: pl.DataFrame, posts: int) -> Sparse:
    """Posts by terms."""
    known = written.join(terms.select("term").with_row_index("column"), on="term")
    return _table(known["post"].to_numpy(), known["column"].to_numpy(), 1, (posts, terms.height))


def _vocabulary(written: pl.DataFrame, posts: int) -> tuple[pl.DataFrame, Sparse]:
    """The terms that several posts have, and each post's counts of them."""
    repeated = written["term"].value_counts().filter(pl.col("count") > 1).sort("term")
    counts = _counts(written, repeated, posts)
    having = repeated.with_columns(posts=np.bincount(counts.indices, minlength=repeated.height))
    terms = having.select("term", idf=((1 + posts) / (1 + pl.col("posts"))).log() + 1)
    is_shared = having["posts"] > 1
    return terms.filter(is_shared), counts[:, is_shared.to_numpy()]


def _tf_idf(counts: Sparse, terms: pl.DataFrame) -> Sparse:
    cells = counts.tocoo()
    weights = (1 + np.log(cells.data, dtype=float)) * terms["idf"].to_numpy()[cells.col]
    lengths = np.sqrt(np.bincount(cells.row, weights**2)).clip(1e-30)
    return _table(cells.row, cells.col, weights / lengths[cells.row], counts.shape)


def _table(
    rows: NDArray[np.integer],
    columns: NDArray[np.integer],
    values: ArrayLike,
    shape: tuple[int, int],
) -> Sparse:
    """Values in the same cell are added."""
    values = np.broadcast_to(np.asarray(values, dtype=np.float32), len(rows))
    return sparse.csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape)
