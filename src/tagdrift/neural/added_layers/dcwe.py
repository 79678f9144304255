"""Dynamic contextualised word embeddings (Hofmann, Pierrehumbert and Schütze).

A word's input embedding gets an offset, from a small network for each period. Its author is a
vector, from two layers of graph attention over the accounts around them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tagdrift.digests import text_hashes
from tagdrift.neural.added_layers.interface import AddedLayers, Overrides, periods_of
from tagdrift.neural.inputs import EARLIER, LATER, Contexts

_DROPOUT = 0.2

DIMENSIONS = 50
NEIGHBOURS = 16  # of an account, itself the first. Fewer are padded with -1
_HEADS = 4
_ANONYMOUS = 0.1  # of texts in training, so that the model also learns to read with no author


class Offsets(AddedLayers):
    kind = "dcwe"
    movable: Tensor  # for each token: whether it may have an offset
    penalties: Tensor  # on size and on the step between periods, kept for any further training

    def __init__(self, model: Any, accounts: int = 0) -> None:
        super().__init__(model, accounts=accounts)
        tokens, width = model.get_input_embeddings().weight.shape
        self.register_buffer("movable", torch.zeros(tokens, dtype=torch.bool))
        self.register_buffer("penalties", torch.zeros(2))
        self.social = GraphAttention(accounts) if accounts else None
        inputs = width + DIMENSIONS * bool(accounts)
        self.networks = nn.ModuleList(_network(inputs, width) for _ in (EARLIER, LATER))

    def rewrite(self, model: Any, ids: Tensor, mask: Tensor, contexts: Contexts) -> Overrides:
        words = model.get_input_embeddings()(ids)
        own, _ = self._offsets(words, ids, contexts)
        moved = words.index_put((self.movable[ids],), own.to(words.dtype), accumulate=True)
        return {"input_ids": None, "inputs_embeds": moved}

    def penalty(self, model: Any, ids: Tensor, mask: Tensor, contexts: Contexts) -> Tensor:
        """The two Gaussian priors: offsets are small, and near those of the period before."""
        own, before = self._offsets(model.get_input_embeddings()(ids), ids, contexts)
        squares = torch.stack([offsets.float().square().sum() for offsets in (own, own - before)])
        return (self.penalties * squares).sum() / mask.sum()

    def _offsets(self, words: Tensor, ids: Tensor, contexts: Contexts) -> tuple[Tensor, Tensor]:
        """Of each movable token, in its period and the one before. The first is its own."""
        texts, places = self.movable[ids].nonzero(as_tuple=True)
        inputs = words[texts, places]
        if self.social:
            authors = self.social([context.author for context in contexts])
            inputs = torch.cat([inputs, authors[texts]], dim=1)
        earlier, later = (network(inputs) for network in self.networks)
        is_later = periods_of(contexts, ids.device)[texts, None] == LATER
        return torch.where(is_later, later, earlier), earlier


def _network(inputs: int, width: int) -> nn.Module:
    last = nn.Linear(width, width)
    for parameter in last.parameters():  # so that the model starts as it was
        nn.init.zeros_(parameter)
    return nn.Sequential(nn.Linear(inputs, width), nn.Tanh(), nn.Dropout(_DROPOUT), last)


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
        self.first, self.second = _AttentionLayer(), _AttentionLayer()

    def forward(self, authors: Sequence[str | None]) -> Tensor:
        """Zeros for an author outside the graph. Only two steps around the others are read."""
        names = [author or "" for author in authors]
        keys = torch.from_numpy(account_keys(names)).to(self.keys.device)
        accounts = torch.searchsorted(self.keys, keys).clamp(max=len(self.keys) - 1)
        is_known = self.keys[accounts] == keys
        if self.training:
            is_known &= torch.rand(len(keys), device=keys.device) >= _ANONYMOUS
        near = self.neighbours[accounts]
        far = self.neighbours[near]
        vectors: Tensor = self.second(self.first(self.features[far], far >= 0), near >= 0)
        return vectors * is_known[:, None]


class _AttentionLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.Linear(DIMENSIONS, _HEADS * DIMENSIONS, bias=False)
        self.own = nn.Parameter(torch.randn(_HEADS, DIMENSIONS) / DIMENSIONS**0.5)
        self.other = nn.Parameter(torch.randn(_HEADS, DIMENSIONS) / DIMENSIONS**0.5)

    def forward(self, neighbours: Tensor, is_real: Tensor) -> Tensor:
        """From a vector for each of an account's neighbours to one for the account."""
        values = self.heads(neighbours).unflatten(-1, (_HEADS, DIMENSIONS))
        scores = (values[..., :1, :, :] * self.own).sum(-1) + (values * self.other).sum(-1)
        scores = nn.functional.leaky_relu(scores, 0.2).masked_fill(~is_real[..., None], -torch.inf)
        return torch.tanh((scores.softmax(-2)[..., None] * values).sum(-3).mean(-2))
