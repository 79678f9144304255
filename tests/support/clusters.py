"""Clustered vectors, their true neighbours, and shards of them that have been through a file."""

import numpy as np

from tagdrift.search.building import build_shards
from tagdrift.search.neighbours import Search
from tagdrift.search.shards import read_shard, write_shard

K = 10


def clustered(count, seed):
    centres = np.random.default_rng(0).normal(size=(30, 24))
    draw = np.random.default_rng(seed)
    vectors = centres[draw.integers(30, size=count)] + 0.5 * draw.normal(size=(count, 24))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)


WEEKS = [clustered(3000, 1), clustered(7, 2), clustered(2500, 3)]
QUERIES = clustered(100, 4)
TRUE_DISTANCES = ((QUERIES[:, None].astype(float) - np.vstack(WEEKS)) ** 2).sum(axis=2)
TRUE_NEIGHBOURS = TRUE_DISTANCES.argsort(axis=1)[:, :K]


def saved_and_loaded(tmp_path, options, weeks=WEEKS, device="cpu"):
    shards = []
    for index in (index for week in weeks for index in build_shards(week, options, device)):
        with (tmp_path / "shard").open("wb") as file:
            write_shard(index, file)
        shards.append(read_shard(tmp_path / "shard", options))
        (tmp_path / "shard").unlink()  # as a sweep does under a reader
    return Search(shards, weeks, device), shards


def agreement(found):
    return np.mean([np.isin(true, row) for true, row in zip(TRUE_NEIGHBOURS, found, strict=True)])
