"""An author as a vector: two layers of graph attention over the accounts around them."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tagdrift.digests import text_hashes

DIMENSIONS = 50
NEIGHBOURS = 16  # of an account, itself the first. Fewer are padded with -1
_HEADS = 4
_ANONYMOUS = 0.1  # of texts in training, so that the model also learns to read with no author


def account_keys(names: Sequence[str]) -> NDArray[np.int64]:
    """A model keeps these hashes in place of names. A name that is guessed can still be checked."""
    return np.frombuffer(text_hashes(names), dtype=np.int64).copy()


class GraphAttention(nn.Module):
    keys: Tensor  # ascending
    features: Tensor
    neighbours: Tensor

    def __init__(self, accounts: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(accounts, dtype=torch.long))
        self.register_buffer("features", torch.zeros(accounts, DIMENSIONS))
        self.register_buffer("neighbours", torch.zeros(accounts, NEIGHBOURS, dtype=torch.long))
        self.first, self.second = _Layer(), _Layer()

    def forward(self, authors: Sequence[str | None]) -> Tensor:
        """Zeros for an author outside the graph. Only two steps around the others are read."""
        keys = torch.from_numpy(account_keys([each or "" for each in authors])).to(self.keys.device)
        accounts = torch.searchsorted(self.keys, keys).clamp(max=len(self.keys) - 1)
        is_known = self.keys[accounts] == keys
        if self.training:
            is_known &= torch.rand(len(keys), device=keys.device) >= _ANONYMOUS
        near = self.neighbours[accounts]
        far = self.neighbours[near]
        vectors: Tensor = self.second(self.first(self.features[far], far >= 0), near >= 0)
        return vectors * is_known[:, None]


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.Linear(DIMENSIONS, _HEADS * DIMENSIONS, bias=False)
        self.own, self.other = (
            nn.Parameter(torch.randn(_HEADS, DIMENSIONS) / DIMENSIONS**0.5) for _ in range(2)
        )

    def forward(self, neighbours: Tensor, is_real: Tensor) -> Tensor:
        """From a vector for each of an account's neighbours to one for the account."""
        values = self.heads(neighbours).unflatten(-1, (_HEADS, DIMENSIONS))
        scores = (values[..., :1, :, :] * self.own).sum(-1) + (values * self.other).sum(-1)
        scores = nn.functional.leaky_relu(scores, 0.2).masked_fill(~is_real[..., None], -torch.inf)
        return torch.tanh((scores.softmax(-2)[..., None] * values).sum(-3).mean(-2))
