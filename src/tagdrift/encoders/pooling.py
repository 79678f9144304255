"""From a text's token vectors to its one vector, as the model's own folder prescribes.

The prescription is in sentence-transformers' layout. A folder without one is mean-pooled.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from tagdrift.encoders.pinning import read_json
from tagdrift.errors import ModelError


def _weighted_mean(tokens: Tensor, weights: Tensor) -> Tensor:
    total = torch.einsum("btd,bt->bd", tokens, weights)
    return total / weights.sum(1, keepdim=True).clamp(min=1)


def _last(tokens: Tensor, mask: Tensor) -> Tensor:
    return _weighted_mean(tokens, mask * (mask.cumsum(1) == mask.sum(1, keepdim=True)))


def _max(tokens: Tensor, mask: Tensor) -> Tensor:
    return tokens.masked_fill(mask[..., None] == 0, -1e9).amax(1)


def _sum_over_sqrt_length(tokens: Tensor, mask: Tensor) -> Tensor:
    return _weighted_mean(tokens, mask) * mask.sum(1, keepdim=True).sqrt()


def _position_weighted_mean(tokens: Tensor, mask: Tensor) -> Tensor:
    return _weighted_mean(tokens, mask.cumsum(1) * mask)


# A mode's name, its flag in older files, and what it computes. Several are joined in this order.
_MODES: dict[str, tuple[str, Callable[[Tensor, Tensor], Tensor]]] = {
    "cls": ("cls_token", lambda tokens, _: tokens[:, 0]),
    "max": ("max_tokens", _max),
    "mean": ("mean_tokens", _weighted_mean),
    "mean_sqrt_len_tokens": ("mean_sqrt_len_tokens", _sum_over_sqrt_length),
    "weightedmean": ("weightedmean_tokens", _position_weighted_mean),
    "lasttoken": ("lasttoken", _last),
}


class Pooling(nn.Module):
    def __init__(self, folder: Path, unit_length: bool = True) -> None:
        super().__init__()
        self.unit_length = unit_length
        self.modes = ["mean"]
        self.layers = nn.Sequential()
        for module in read_json(folder / "modules.json"):
            kind, place = module["type"].rpartition(".")[2], folder / module["path"]
            if kind == "Pooling":
                self.modes = _modes(read_json(place / "config.json"))
            elif kind == "Dense":
                self.layers.extend(_dense(place))
            elif kind not in ("Transformer", "Normalize"):
                raise ModelError(
                    f"The model has a {kind} module, which tagdrift cannot run.",
                    "Choose one made of Transformer, Pooling, Dense and Normalize modules.",
                )

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        tokens, mask = tokens.float(), mask.float()
        pooled = torch.cat([_MODES[mode][1](tokens, mask) for mode in self.modes], dim=1)
        vectors: Tensor = self.layers(pooled)
        return nn.functional.normalize(vectors) if self.unit_length else vectors


def _modes(config: dict[str, Any]) -> list[str]:
    flagged = [mode for mode, (flag, _) in _MODES.items() if config.get(f"pooling_mode_{flag}")]
    named = config.get("pooling_mode") or flagged or "mean"
    return [named] if isinstance(named, str) else list(named)


def _dense(folder: Path) -> list[nn.Module]:
    config = read_json(folder / "config.json")
    if (folder / "model.safetensors").exists():
        weights = load_file(folder / "model.safetensors")
    else:
        weights = torch.load(folder / "pytorch_model.bin", map_location="cpu", weights_only=True)
    linear = nn.Linear(config["in_features"], config["out_features"], bias=config["bias"])
    linear.load_state_dict({name.removeprefix("linear."): value for name, value in weights.items()})
    # Looked up in torch.nn and never imported: a model's folder must not run code.
    return [linear, getattr(nn, config["activation_function"].rpartition(".")[2])()]
