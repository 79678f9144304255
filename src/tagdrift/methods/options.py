"""What defines a method. A score is stale exactly when one of these, or its data, changes."""

from collections.abc import Callable, Container, Iterable
from typing import ClassVar, Literal, TypeVar, get_args

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, field_serializer

from tagdrift.encoders.options import DEFAULT_MODEL
from tagdrift.methods.small_weeks import up_to

Item = TypeVar("Item")
PaperRanker = Literal["frequency", "distance", "exact-distance"]
Ranker = Literal["learned", "weighted", PaperRanker]
Baseline = Literal["linear", "classifier", "seq2seq"]
Evidence = Literal[
    "meaning", "wording", "recent", "centre", "keywords", "popularity",
    "spelling", "invented", "own_posts", "habits", "peers",
]  # fmt: skip

# The served predictor is scored as it is, without the author, and refreshed every day.
KNN, KNN_TEXT, KNN_DAILY = KNN_METHODS = "knn", "knn_text", "knn_daily"

FEWEST_NEURAL_POSTS = 50
RANKER_VERSION = 1  # raise it when a signal changes: stored weights are then fitted again


class KnnOptions(BaseModel, frozen=True, extra="forbid"):
    """A ranker that counts the votes of the nearest posts, and learns nothing."""

    ranker: Literal["weighted", PaperRanker] = "frequency"
    neighbours: int = Field(20, ge=1, le=10_000)
    counting: Literal["posts", "pairs"] = "posts"  # the paper counts post-hashtag pairs
    weeks: PositiveInt = 3


class LearnedOptions(BaseModel, frozen=True):
    ranker: Literal["learned"] = "learned"
    neighbours: int = 100
    weeks: int = 26
    window_posts: int = 1_000_000
    evidence: tuple[Evidence, ...] = get_args(Evidence)

    @property
    def fallback(self) -> KnnOptions:
        """What stands in while there is too little to learn from."""
        return KnnOptions(ranker="weighted", neighbours=self.neighbours)

    @field_serializer("evidence")
    def _as_one_parameter(self, evidence: tuple[Evidence, ...]) -> str:
        return ",".join(evidence)


class KnnSettings(BaseModel, frozen=True, extra="forbid"):
    """The `[knn]` table of the settings. What is left out is as the ranker has it."""

    ranker: Ranker = "learned"
    neighbours: int | None = Field(None, ge=1, le=10_000)
    counting: Literal["posts", "pairs"] | None = None
    weeks: PositiveInt | None = None
    window_posts: PositiveInt | None = None
    evidence: tuple[Evidence, ...] | None = Field(None, min_length=1)

    @property
    def method(self) -> KnnOptions | LearnedOptions:
        kind = LearnedOptions if self.ranker == "learned" else KnnOptions
        given = self.model_dump(include=set(kind.model_fields), exclude_none=True)
        if "evidence" in given:  # each piece once, and in one order
            given["evidence"] = [name for name in get_args(Evidence) if name in given["evidence"]]
        if self.ranker == "weighted":
            given.setdefault("neighbours", LearnedOptions().neighbours)
        return kind.model_validate(given)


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
MethodOptions = KnnOptions | LearnedOptions | MostCommonOptions

# Fixed, so that their curves mean the same in every workspace.
YARDSTICKS: dict[str, MethodOptions] = {
    "knn_paper": KnnOptions(ranker="frequency", neighbours=20, weeks=3),
    "most_common": MostCommonOptions(weeks=3),
}


def filled(
    method: MethodOptions | BaselineOptions,
    weeks: Iterable[Item],
    posts_in: Callable[[Item], int],
    small: Container[Item],
) -> list[Item]:
    """A method's window: as many of `weeks`, which go back in time, as it takes."""
    window, posts = [], 0
    for week in up_to(method.weeks, weeks, small):
        window.append(week)
        posts += 0 if week in small else posts_in(week)
        if isinstance(method, LearnedOptions) and posts >= method.window_posts:
            break
    return window
