"""Batches of texts of like length, so that little work goes into padding."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray

# A CPU is fastest while a batch's activations stay in its cache; a GPU wants all it can get.
TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 65_536}


def batches_by_length(lengths: Sequence[int], budget: int) -> Iterator[NDArray[np.intp]]:
    """Positions, longest first, in batches of at most `budget` tokens once padded."""
    order = np.argsort(np.negative(lengths), kind="stable")
    start = 0
    while start < len(order):
        size = max(1, budget // max(1, lengths[order[start]]))
        yield order[start : start + size]
        start += size


def padded(rows: Sequence[Sequence[int]], pad_id: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Token ids padded on the right, and the mask of those that are real."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(max(1, lengths.max())) < lengths[:, None]
    ids = np.full(mask.shape, pad_id, dtype=np.int64)
    ids[mask] = np.fromiter(chain.from_iterable(rows), dtype=np.int64)
    return torch.from_numpy(ids), torch.from_numpy(mask)
