"""Dynamic contextualised word embeddings (Hofmann, Pierrehumbert and Schütze).

A word's input embedding gets an offset, from a small network for each period.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tagdrift.neural.own_layers.interface import OwnLayers, periods_of
from tagdrift.neural.own_layers.social import DIMENSIONS, GraphAttention
from tagdrift.neural.provenance import EARLIER, LATER, Provenance

_DROPOUT = 0.2


class Offsets(OwnLayers):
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

    def rewrite(
        self, model: Any, ids: Tensor, mask: Tensor, provenances: Sequence[Provenance]
    ) -> dict[str, Tensor | None]:
        words = model.get_input_embeddings()(ids)
        own, _ = self._offsets(words, ids, provenances)
        moved = words.index_put((self.movable[ids],), own.to(words.dtype), accumulate=True)
        return {"input_ids": None, "inputs_embeds": moved}

    def penalty(
        self, model: Any, ids: Tensor, mask: Tensor, provenances: Sequence[Provenance]
    ) -> Tensor:
        """The two Gaussian priors: offsets are small, and near those of the period before."""
        own, before = self._offsets(model.get_input_embeddings()(ids), ids, provenances)
        squares = torch.stack([each.float().square().sum() for each in (own, own - before)])
        return (self.penalties * squares).sum() / mask.sum()

    def _offsets(
        self, words: Tensor, ids: Tensor, provenances: Sequence[Provenance]
    ) -> tuple[Tensor, Tensor]:
        """Of each movable token, in its period and the one before. The first is its own."""
        texts, places = self.movable[ids].nonzero(as_tuple=True)
        inputs = words[texts, places]
        if self.social:
            authors = self.social([each.author for each in provenances])
            inputs = torch.cat([inputs, authors[texts]], dim=1)
        earlier, later = (network(inputs) for network in self.networks)
        is_later = periods_of(provenances, ids.device)[texts, None] == LATER
        return torch.where(is_later, later, earlier), earlier


def _network(inputs: int, width: int) -> nn.Module:
    last = nn.Linear(width, width)
    for parameter in last.parameters():  # so that the model starts as it was
        nn.init.zeros_(parameter)
    return nn.Sequential(nn.Linear(inputs, width), nn.Tanh(), nn.Dropout(_DROPOUT), last)
