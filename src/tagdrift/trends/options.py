"""The settings of `tagdrift change`, of which the trends stage reads those for sampling."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

VectorMethod = Literal["transport", "means", "apd", "swap", "gaussian", "jeffreys", "senses"]
Method = Literal[
    VectorMethod, "procrustes", "cca", "bernoulli", "grammar", "time-difference", "time-distance"
]
Profile = Literal["max", "mean", "morphology", "syntax"]
Subject = Literal["words", "hashtags"]
Layers = PositiveInt | Annotated[tuple[PositiveInt, ...], Field(min_length=1)]

FOR_HASHTAGS: VectorMethod = "means"  # as in the trends stage, which has seconds for all hashtags
MOST_WORDS = 10_000
SAMPLING = {"words", "usages", "fewest_usages", "less_chance", "seed"}  # also for hashtags


class ChangeOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[change]` table."""

    method: Method = "transport"
    model: str = "google-bert/bert-base-uncased"
    layers: Layers = (8, 10, 12)
    max_tokens: int = Field(64, ge=8)
    words: int = Field(200, ge=1, le=MOST_WORDS)
    usages: int = Field(100, ge=2, le=2_000)
    fewest_usages: int = Field(5, ge=2)
    less_chance: bool = True
    seed: NonNegativeInt = 0
    step: float = Field(0.4, ge=1e-4, le=10)
    parser: str = "en_core_web_sm"
    profile: Profile = "max"
