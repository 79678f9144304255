"""Choosing and building a shard: exact when small, else quantised if that measures well enough.

Nothing here is timed or drawn by chance, so the same vectors give the same shard.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

import faiss
import numpy as np
from numpy.typing import NDArray

from tagdrift.neural.devices import Device
from tagdrift.search import gpu
from tagdrift.search.neighbours import Search
from tagdrift.search.options import SearchOptions
from tagdrift.search.shards import Index
from tagdrift.search.vectors import widened

AGREEMENT = 0.985  # the share of the true neighbours that a quantised shard must find

_NEIGHBOURS = 20
_TRIAL_POSTS = 500
_PROBE_SHARES = np.geomspace(0.02, 1, 22)  # each a fifth more than the last
_POSTS_PER_LIST = 39  # FAISS trains badly on fewer
_TRAINING_POSTS_PER_LIST = 64
_ADD_AT_ONCE = 8192


def build_shards(
    vectors: NDArray[np.float16], options: SearchOptions, device: Device
) -> Iterator[Index]:
    """Indexes over consecutive runs of `vectors`. Within each, an entry's id is its position."""
    for part in np.array_split(vectors, math.ceil(len(vectors) / options.shard_posts)):
        is_large = len(part) > max(options.exact_up_to, 2 * _POSTS_PER_LIST)
        if is_large and _can_agree(index := _quantised(part, device), part, device):
            yield index
        else:
            yield _filled(faiss.IndexFlatL2(part.shape[1]), part)


def _quantised(vectors: NDArray[np.float16], device: Device) -> Index:
    """Inverted lists of 4-bit codes, one for each two dimensions, that SIMD registers can scan."""
    count, dimension = vectors.shape
    lists = min(2 * math.isqrt(count), count // _POSTS_PER_LIST)
    codes = dimension if dimension % 2 else dimension // 2
    index = faiss.index_factory(dimension, f"IVF{lists},PQ{codes}x4fs")
    index.pq.cp.min_points_per_centroid = 1  # or a small shard warns once for each code
    index.cp.spherical = True  # or short centroids draw long lists, which every query probes
    sample = widened(vectors[_spread(lists * _TRAINING_POSTS_PER_LIST, count)])
    if gpu.is_usable(device):
        with suppress(gpu.GpuFull):
            gpu.train(index, sample)
    if not index.is_trained:
        index.train(sample)
    return _filled(index, vectors)


def _filled(index: Index, vectors: NDArray[np.float16]) -> Index:
    for start in range(0, len(vectors), _ADD_AT_ONCE):
        index.add(widened(vectors[start : start + _ADD_AT_ONCE]))
    return index


def _can_agree(index: Index, vectors: NDArray[np.float16], device: Device) -> bool:
    """Leaves the index probing the fewest lists at which some of its posts find their neighbours.

    A post counts as found if it is as near as the last true one, since equals may stand in.
    """
    queries = vectors[_spread(_TRIAL_POSTS, len(vectors))]
    true = Search([index], [vectors], device).brute_force(queries, 1 + _NEIGHBOURS)
    reach = true.distances[:, -1:] + 1e-6
    search = Search([index], [vectors], "cpu")
    for probes in np.unique(np.ceil(index.nlist * _PROBE_SHARES)):
        index.nprobe = int(probes)
        others = search.nearest(queries, 1 + _NEIGHBOURS).distances[:, 1:]  # the first is itself
        if (others <= reach).mean() >= AGREEMENT:
            return True
    return False


def _spread(wanted: int, count: int) -> NDArray[np.intp]:
    wanted = min(wanted, count)
    return np.arange(wanted) * count // wanted
