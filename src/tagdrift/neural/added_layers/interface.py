"""How added layers attach to a published model, whose own code stays as it is."""

from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from tagdrift.errors import ModelError
from tagdrift.neural.inputs import Contexts, TextContext

NAME = "own_layers"  # the submodule's, which saved models and checkpoints record
ALTERABLE = "bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta"

Overrides = dict[str, Tensor | None]  # of the model's inputs, by name


class AddedLayers(nn.Module):
    """They rewrite the model's inputs, and keep nothing between calls: threads share them."""

    kind: ClassVar[str]

    def __init__(self, model: Any, **sizes: int) -> None:
        super().__init__()
        self.sizes = sizes  # with the model, all that it takes to make them again

    def rewrite(self, model: Any, ids: Tensor, mask: Tensor, contexts: Contexts) -> Overrides:
        """The inputs to add or replace."""
        raise NotImplementedError

    def penalty(self, model: Any, ids: Tensor, mask: Tensor, contexts: Contexts) -> Tensor:
        """What training adds to the loss."""
        return torch.zeros((), device=ids.device)

    def attach(self, model: Any) -> Self:
        base = model.base_model
        base.add_module(NAME, self.to(base.device, base.dtype).train(base.training))
        base.register_forward_pre_hook(self._before, with_kwargs=True)
        return self

    def _before(
        self, model: Any, positional: tuple[Tensor, ...], inputs: dict[str, Any]
    ) -> tuple[tuple[()], dict[str, Any]]:
        inputs = dict(zip(["input_ids"], positional, strict=False)) | inputs
        ids, mask = inputs["input_ids"], inputs.get("attention_mask")
        contexts = inputs.pop("contexts", None) or [TextContext()] * len(ids)
        mask = torch.ones_like(ids) if mask is None else mask
        return (), inputs | self.rewrite(model, ids, mask, contexts)


def added_layers(model: Any) -> AddedLayers | None:
    return getattr(model.base_model, NAME, None)


def context_inputs(model: Any, contexts: Contexts) -> dict[str, Contexts]:
    """An input for the models that take it."""
    return {"contexts": contexts} if added_layers(model) else {}


def periods_of(contexts: Contexts, device: torch.device) -> Tensor:
    return torch.tensor([context.period for context in contexts], device=device)


def require_plain(model: Any, name: str) -> None:
    if found := added_layers(model):
        raise ModelError(
            f"{name} has the layers of {found.kind} already.",
            "Start from a model that has none, or go on with --method finetune.",
        )


def require_alterable(model: Any, name: str) -> None:
    require_plain(model, name)
    if model.config.model_type not in ALTERABLE:
        raise ModelError(
            f"{name} is a {model.config.model_type}, to which no layers can be added.",
            f"Take one of the architectures {', '.join(ALTERABLE)}, or --method time-masking.",
        )
