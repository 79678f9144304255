"""The paper's plain design: one FAISS IVF-Flat index, with a row for each post and hashtag."""

import math
from collections import Counter
from pathlib import Path

import faiss
import numpy as np
import polars as pl

TRAINING_POSTS_PER_LIST = 39  # the fewest that FAISS accepts without a warning


class PlainIndex:
    def __init__(self, vectors: np.ndarray, hashtags: pl.Series, lists: int) -> None:
        self.hashtags = hashtags.explode().to_list()
        counts = hashtags.list.len().to_numpy()
        self.post_of_row = np.repeat(np.arange(len(vectors)), counts)
        self.index = faiss.index_factory(vectors.shape[1], f"IVF{lists},Flat")
        self.index.cp.spherical = True
        step = max(1, len(vectors) // (lists * TRAINING_POSTS_PER_LIST))
        self.index.train(vectors[::step].astype(np.float32))
        # Each post is assigned once and each list filled at once, which `add` would not do.
        parts = np.array_split(vectors, math.ceil(len(vectors) / 16_384))
        self.list_of_post = np.concatenate([self._lists_by_distance(part, 1) for part in parts])[
            :, 0
        ]
        list_of_row = self.list_of_post[self.post_of_row]
        ends = np.bincount(list_of_row, minlength=lists).cumsum()
        for number, rows in enumerate(np.split(list_of_row.argsort(kind="stable"), ends[:-1])):
            codes = vectors[self.post_of_row[rows]].astype(np.float32).view(np.uint8)
            self.index.invlists.add_entries(number, len(rows), *map(faiss.swig_ptr, (rows, codes)))
        self.index.ntotal = len(self.post_of_row)

    @property
    def megabytes(self) -> float:
        rows = self.index.ntotal * (self.index.code_size + 8)
        return (rows + self.index.nlist * self.index.code_size) / 1e6

    def suggest(self, queries: np.ndarray, k: int, probes: int) -> list[list[str]]:
        self.index.nprobe = probes
        _, found = self.index.search(queries.astype(np.float32), k)
        return [self.most_frequent(rows[rows >= 0]) for rows in found]

    def most_frequent(self, rows: np.ndarray) -> list[str]:
        votes = Counter(self.hashtags[row] for row in rows.tolist())
        return [hashtag for hashtag, _ in votes.most_common(5)]

    def probes_to_reach(self, queries: np.ndarray, posts: np.ndarray) -> np.ndarray:
        """How many lists each query must probe to see each post of its row."""
        places = self._lists_by_distance(queries, self.index.nlist).argsort(axis=1)
        return 1 + np.take_along_axis(places, self.list_of_post[posts], axis=1)

    def _lists_by_distance(self, vectors: np.ndarray, count: int) -> np.ndarray:
        return self.index.quantizer.assign(vectors.astype(np.float32), count)


def index_week(posts: Path, vectors: Path, target: Path) -> None:
    """With as many lists as our shard has."""
    hashtags = pl.read_parquet(posts, columns=["hashtags"])["hashtags"]
    plain = PlainIndex(np.load(vectors, mmap_mode="r"), hashtags, 2 * math.isqrt(len(hashtags)))
    faiss.write_index(plain.index, str(target))
