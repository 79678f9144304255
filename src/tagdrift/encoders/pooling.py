"""From a text's token vectors to its one vector, as the model's recipe prescribes."""

from collections.abc import Callable

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from tagdrift.encoders.recipe import Dense, ModelRecipe


def _weighted_mean(tokens: Tensor, weights: Tensor) -> Tensor:
    total = torch.einsum("btd,bt->bd", tokens, weights)
    return total / weights.sum(1, keepdim=True).clamp(min=1)


def _first(tokens: Tensor, mask: Tensor) -> Tensor:
    return _weighted_mean(tokens, mask * (mask.cumsum(1) == 1))


def _last(tokens: Tensor, mask: Tensor) -> Tensor:
    return _weighted_mean(tokens, mask * (mask.cumsum(1) == mask.sum(1, keepdim=True)))


def _max(tokens: Tensor, mask: Tensor) -> Tensor:
    return tokens.masked_fill(mask[..., None] == 0, -1e9).amax(1)


def _sum_over_sqrt_length(tokens: Tensor, mask: Tensor) -> Tensor:
    return _weighted_mean(tokens, mask) * mask.sum(1, keepdim=True).sqrt()


def _position_weighted_mean(tokens: Tensor, mask: Tensor) -> Tensor:
    return _weighted_mean(tokens, torch.ones_like(mask).cumsum(1) * mask)


_MODES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": _first,
    "max": _max,
    "mean": _weighted_mean,
    "mean_sqrt_len_tokens": _sum_over_sqrt_length,
    "weightedmean": _position_weighted_mean,
    "lasttoken": _last,
}


class Pooling(nn.Module):
    def __init__(self, recipe: ModelRecipe, prompt_tokens: int, unit_length: bool) -> None:
        super().__init__()
        self.recipe, self.unit_length = recipe, unit_length
        self.skipped = 0 if recipe.include_prompt else prompt_tokens
        self.layers = nn.Sequential(
            *(_DenseLayer(it) if isinstance(it, Dense) else _UnitLength() for it in recipe.layers)
        )

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        tokens, mask = tokens.float(), mask.float()
        if self.skipped:
            mask = mask * (mask.cumsum(1) > self.skipped)
        pooled = torch.cat([_MODES[mode](tokens, mask) for mode in self.recipe.modes], dim=1)
        vectors: Tensor = self.layers(pooled)[:, : self.recipe.dimensions]
        return nn.functional.normalize(vectors) if self.unit_length else vectors


class _UnitLength(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors)


class _DenseLayer(nn.Module):
    """Its parts have the names of the stored weights."""

    def __init__(self, dense: Dense) -> None:
        super().__init__()
        sizes = dense.in_features, dense.out_features
        self.linear = nn.Linear(*sizes, bias=dense.bias)
        self.activation_function = getattr(nn, dense.activation_function.rpartition(".")[2])()
        self.residual: nn.Module | None = None
        if dense.use_residual:
            self.residual = nn.Identity() if sizes[0] == sizes[1] else nn.Linear(*sizes, bias=False)
        if (dense.folder / "model.safetensors").exists():
            self.load_state_dict(load_file(dense.folder / "model.safetensors"))
        else:
            pickled = dense.folder / "pytorch_model.bin"
            self.load_state_dict(torch.load(pickled, map_location="cpu", weights_only=True))

    def forward(self, vectors: Tensor) -> Tensor:
        changed: Tensor = self.activation_function(self.linear(vectors))
        return changed if self.residual is None else changed + self.residual(vectors)
