"""What defines a method. A score is stale exactly when one of these, or its data, changes."""

from typing import ClassVar, Literal

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from tagdrift.encoders.options import DEFAULT_MODEL

Ranker = Literal["frequency", "distance", "exact-distance"]
Baseline = Literal["linear", "classifier", "seq2seq"]

FEWEST_NEURAL_POSTS = 50


class KnnOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[knn]` table of the settings."""

    ranker: Ranker = "frequency"
    neighbours: int = Field(20, ge=1, le=10_000)
    counting: Literal["posts", "pairs"] = "posts"  # the paper counts post-hashtag pairs
    weeks: PositiveInt = 3


class MostCommonOptions(BaseModel, frozen=True, extra="forbid"):
    weeks: PositiveInt = 3


class LinearOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[linear]` table of the settings."""

    method: ClassVar[Baseline] = "linear"

    weeks: PositiveInt = 3
    max_posts: PositiveInt = 24_000
    penalty: float = Field(1.0, ge=0.001, allow_inf_nan=False)


class NeuralOptions(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    model: str = Field(min_length=1)  # a Hugging Face name, or a folder
    weeks: PositiveInt = 3
    max_posts: int = Field(100_000, ge=FEWEST_NEURAL_POSTS)
    max_tokens: int = Field(96, ge=4)
    epochs: PositiveInt
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat
    seed: int = Field(0, ge=0, lt=2**32)


class ClassifierOptions(NeuralOptions, frozen=True):
    """The `[classifier]` table of the settings."""

    method: ClassVar[Baseline] = "classifier"

    model: str = Field(DEFAULT_MODEL, min_length=1)
    epochs: PositiveInt = 5
    learning_rate: PositiveFloat = 1e-4


class Seq2SeqOptions(NeuralOptions, frozen=True):
    """The `[seq2seq]` table of the settings."""

    method: ClassVar[Baseline] = "seq2seq"

    model: str = Field("google-t5/t5-small", min_length=1)
    epochs: PositiveInt = 8
    learning_rate: PositiveFloat = 1e-3


class RetrainOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[retrain]` table of the settings."""

    methods: tuple[Baseline, ...] = ("linear",)


BaselineOptions = LinearOptions | ClassifierOptions | Seq2SeqOptions
MethodOptions = KnnOptions | MostCommonOptions

# Fixed, so that their curves mean the same in every workspace.
YARDSTICKS: dict[str, MethodOptions] = {
    "knn_paper": KnnOptions(ranker="frequency", neighbours=20, weeks=3),
    "most_common": MostCommonOptions(weeks=3),
}
