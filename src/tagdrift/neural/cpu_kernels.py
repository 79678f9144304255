"""Faster parts for a frozen model on an x86 CPU. They change a result only by rounding."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import GELUActivation
from transformers.masking_utils import eager_mask

from tagdrift.neural.added_layers.interface import ALTERABLE, added_layers
from tagdrift.neural.batching import TOKENS_PER_BATCH

_SHORT_ATTENTION = "tagdrift_short"
# Their attention has no position bias, grouped heads or capped scores.
_PLAIN_ATTENTION = {"bart", *ALTERABLE}


def has_onednn() -> bool:
    """With AVX-512. With AVX2 alone, torch's own parts are a tenth faster than these."""
    is_wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return is_wide and bool(torch.backends.mkldnn.is_available())  # type: ignore[no-untyped-call]


def speed_up(model: Any) -> None:
    """Changes the model in place, which can then be neither trained nor moved."""
    if not has_onednn():
        return
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, PackedLinear(child))
        if isinstance(getattr(parent, "intermediate_act_fn", None), GELUActivation):
            _fuse_gelu(parent)
    if model.config.model_type in _PLAIN_ATTENTION and not added_layers(model):
        AttentionInterface.register(_SHORT_ATTENTION, _short_attention)
        AttentionMaskInterface.register(_SHORT_ATTENTION, eager_mask)
        model.set_attn_implementation(_SHORT_ATTENTION)


class PackedLinear(nn.Module):
    """A linear layer whose weights are laid out for oneDNN once, and not on every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias  # some models read them
        self.activation = "none"
        weight, rows = linear.weight.detach(), TOKENS_PER_BATCH["cpu"]
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, rows)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, self._packed, self.bias, self.activation, [], "none"
        )
        return outputs


def _fuse_gelu(block: Any) -> None:
    """In BERT's block of just a linear layer and its activation."""
    if [type(child) for child in block.children()] == [PackedLinear, GELUActivation]:
        next(block.children()).activation = "gelu"
        block.intermediate_act_fn = nn.Identity()


def _short_attention(
    _module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float,
    **_: object,
) -> tuple[Tensor, None]:
    """Torch's fused attention is made for long texts, and is several times slower on a post."""
    scores = (query @ key.contiguous().mT).mul_(scaling)
    if mask is not None:
        scores += mask
    weights = scores.to_mkldnn().softmax(-1).to_dense()  # oneDNN's is quicker on short rows
    return (weights @ value).transpose(1, 2), None
