"""Temporal attention (Rosin and Radinsky): softmax(Q (TᵀT / ‖T‖) Kᵀ / √d) V in every head."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from tagdrift.neural.added_layers.interface import AddedLayers, Overrides, periods_of
from tagdrift.neural.inputs import UNDATED, Contexts

_IMPLEMENTATION = "tagdrift_temporal"


class TemporalAttention(AddedLayers):
    kind = "temporal-attention"

    def __init__(self, model: Any, residual: int = False) -> None:
        """If `residual`, the identity is added to TᵀT / ‖T‖, which alone has a rank of one."""
        super().__init__(model, residual=residual)
        width, depth = model.config.hidden_size, model.config.num_hidden_layers
        self.periods = nn.Embedding(UNDATED + 1, width)
        self.maps = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        if residual:  # small, so that the model starts much as it was
            nn.init.normal_(self.periods.weight, std=model.config.initializer_range)

    def attach(self, model: Any) -> Self:
        AttentionInterface.register(_IMPLEMENTATION, _attend)
        AttentionMaskInterface.register(_IMPLEMENTATION, sdpa_mask)
        model.set_attn_implementation(_IMPLEMENTATION)
        attending = (module for module in model.base_model.modules() if hasattr(module, "scaling"))
        for depth, module in enumerate(attending):
            module.depth, module.is_residual = depth, bool(self.sizes["residual"])
        return super().attach(model)

    def rewrite(self, model: Any, ids: Tensor, mask: Tensor, contexts: Contexts) -> Overrides:
        periods = self.periods(periods_of(contexts, ids.device))
        times = torch.stack([linear(periods) for linear in self.maps])
        return {"times": times, "sizes": mask.sum(1)}


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    times: Tensor,
    sizes: Tensor,
    **others: object,
) -> Any:
    """T is n equal rows t, so Q TᵀT / ‖T‖ is (Q t) tᵀ √n / ‖t‖, and only the queries change.

    The norm is of one text's real tokens in one head. The authors take it over the whole batch.
    """
    texts, heads, _, width = query.shape
    time = times[module.depth].view(texts, heads, 1, width)
    scale = sizes.view(-1, 1, 1, 1).sqrt().to(time.dtype) * nn.functional.normalize(time, dim=-1)
    timed = (query @ time.mT * scale).to(query.dtype)
    timed = timed + query if module.is_residual else timed
    return sdpa_attention_forward(module, timed, key, value, mask, **others)
