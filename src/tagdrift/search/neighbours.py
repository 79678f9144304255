"""Several weeks' shards searched as one."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagdrift.neural.devices import Device
from tagdrift.search.shards import Index, on_device, search_first

MISSING = -1  # pads a row of neighbours when fewer than k were found

_GPU_LIMIT = 2048  # on k and on the lists probed
_GPU_LOCK = threading.Lock()  # GPU indexes share resources that are not thread-safe
_RESCORE_AT_ONCE = 16_384


@dataclass(frozen=True)
class Neighbours:
    """For each query, posts by position and their squared distances, nearest first."""

    posts: NDArray[np.int64]
    distances: NDArray[np.float32]

    def nearest(self, k: int) -> "Neighbours":
        """The k nearest, in order. Of two at one distance, the earlier post leads."""
        order = np.lexsort((self.posts, self.distances))[:, :k]
        return Neighbours(
            np.take_along_axis(self.posts, order, 1), np.take_along_axis(self.distances, order, 1)
        )


class Search:
    """Posts are numbered straight through the shards, and through the vectors likewise."""

    def __init__(
        self, shards: Sequence[Index], vectors: Sequence[NDArray[np.float16]], device: Device
    ) -> None:
        self._shards = shards
        self._placed = [
            shard if getattr(shard, "nprobe", 0) > _GPU_LIMIT else on_device(shard, device)
            for shard in shards
        ]
        self._vectors = vectors
        self._searched = sum(map(len, vectors))

    def before(self, post: int) -> "Search":
        """The same search as it was when `post` was still to come."""
        earlier = copy(self)
        earlier._searched = min(post, self._searched)
        return earlier

    def vectors(self, posts: NDArray[np.intp]) -> NDArray[np.float32]:
        """The vectors of `posts`, which are in rising order."""
        firsts = np.cumsum([0, *map(len, self._vectors)])
        runs = np.split(posts, np.searchsorted(posts, firsts[1:-1]))
        parts = zip(self._vectors, runs, firsts, strict=False)
        return np.concatenate([each[run - first] for each, run, first in parts], dtype=np.float32)

    def nearest(self, queries: NDArray[np.float16], k: int) -> Neighbours:
        """The k nearest posts, by the distances that the shards give."""
        wide = queries.astype(np.float32)
        posts, distances, first = [], [], 0
        for shard, placed in zip(self._shards, self._placed, strict=True):
            if (entries := min(shard.ntotal, self._searched - first)) <= 0:
                break
            index = shard if k > _GPU_LIMIT or entries < shard.ntotal else placed
            lock: AbstractContextManager[Any] = nullcontext() if index is shard else _GPU_LOCK
            with lock:
                distance, entry = search_first(index, entries, wide, k)
            posts.append(np.where(entry < 0, MISSING, entry + first))
            distances.append(np.where(entry < 0, np.inf, distance))
            first += index.ntotal
        return Neighbours(np.hstack(posts), np.hstack(distances)).nearest(k)

    def rescored(self, queries: NDArray[np.float16], found: Neighbours) -> Neighbours:
        """The same posts, in order of their distances before quantisation."""
        distances = np.full_like(found.distances, np.inf)
        first = 0
        for vectors in self._vectors:
            pairs = np.argwhere((first <= found.posts) & (found.posts < first + len(vectors)))
            for start in range(0, len(pairs), _RESCORE_AT_ONCE):
                query, place = pairs[start : start + _RESCORE_AT_ONCE].T
                gaps = vectors[found.posts[query, place] - first].astype(np.float32)
                gaps -= queries[query]
                distances[query, place] = np.einsum("ij,ij->i", gaps, gaps)
            first += len(vectors)
        return Neighbours(found.posts, distances).nearest(found.posts.shape[1])
