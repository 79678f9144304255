"""The settings of `tagdrift adapt`."""

from typing import Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

Method = Literal["finetune", "prompts", "time-masking", "on-demand", "temporal-attention", "dcwe"]
Tuples = Literal["frequency", "diversity", "context"]
Templates = Literal["manual", "learnt"]
Perturbation = Literal["reordered", "deleted"]

# Prompts are unlike real text and soon do harm. LoRA's few weights start from nothing.
_RATES = {"prompts": 5e-6, "on-demand": 5e-4}
_USUAL_RATE = 5e-5


class AdaptOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[adapt]` table."""

    method: Method = "finetune"
    model: str = "distilbert/distilbert-base-uncased"
    steps: int = Field(300, ge=1, le=1_000_000)
    batch_size: int = Field(8, ge=1, le=1_024)
    learning_rate: float | None = Field(None, gt=0, allow_inf_nan=False)
    max_tokens: int = Field(96, ge=8)
    seed: NonNegativeInt = 0
    held_out: PositiveInt = 500
    mask_seeds: PositiveInt = 3

    tuples: Tuples = "diversity"
    pivots: PositiveInt = 20
    templates: Templates = "manual"
    template_model: str = "google-t5/t5-small"
    labels: tuple[str, str] | None = None
    perturbation: Perturbation | None = None

    time_masking: float = Field(0.5, gt=0, le=1)

    flagged: PositiveInt = 20
    lora_rank: PositiveInt = 8
    random_sentences: bool = False

    with_time_masking: bool = False
    residual_attention: bool = True

    social: bool = True
    size_penalty: float = Field(0.01, ge=0, allow_inf_nan=False)
    step_penalty: float = Field(1, ge=0, allow_inf_nan=False)

    @property
    def rate(self) -> float:
        return self.learning_rate or _RATES.get(self.method, _USUAL_RATE)
