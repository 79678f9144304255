"""Each method's options, and what the pipeline must know of it. This imports nothing heavy.

A score is stale exactly when its method's options, or its data, change.
"""

from collections.abc import Callable, Container, Iterable
from typing import ClassVar, Literal, TypeVar, get_args

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, field_serializer

from tagdrift.encoders.options import DEFAULT_MODEL
from tagdrift.methods.small_weeks import up_to

Key = TypeVar("Key")
PaperRanker = Literal["frequency", "distance", "exact-distance"]
Ranker = Literal["learned", "weighted", PaperRanker]
FeatureGroupName = Literal[
    "meaning", "wording", "recent", "centre", "keywords", "popularity",
    "spelling", "invented", "own_posts", "habits", "peers",
]  # fmt: skip

# The served predictor is scored as it is, without the author, and refreshed every day.
KNN, KNN_TEXT, KNN_DAILY = KNN_METHODS = "knn", "knn_text", "knn_daily"

FEWEST_NEURAL_POSTS = 50
RANKER_VERSION = 1  # raise it when a feature changes: stored models are then fitted again


class MethodOptions(BaseModel, frozen=True, extra="forbid"):
    # The fit stage stores its model, its scores are probabilities, and its window may be cut short.
    is_learned: ClassVar[bool] = False
    is_trained: ClassVar[bool] = False  # the retrain stage stores its model
    fewest_posts: ClassVar[int] = 0  # in a window that it can be scored from
    code_version: ClassVar[tuple[int, ...]] = ()  # part of its scores' fingerprints

    weeks: PositiveInt = 3

    @property
    def fallback(self) -> "MethodOptions":
        """The options to predict with while there is no learned model."""
        return self

    def is_enough(self, posts: int) -> bool:
        """Whether so many posts end its window early."""
        return False

    def window(
        self, weeks: Iterable[Key], posts_in: Callable[[Key], int], small: Container[Key]
    ) -> list[Key]:
        """As many of `weeks`, which go back in time, as the method takes."""
        window, posts = [], 0
        for week in up_to(self.weeks, weeks, small):
            window.append(week)
            posts += 0 if week in small else posts_in(week)
            if self.is_enough(posts):
                break
        return window


class KnnOptions(MethodOptions, frozen=True):
    """A ranker that counts the votes of the nearest posts, and learns nothing."""

    ranker: Literal["weighted", PaperRanker] = "frequency"
    neighbours: int = Field(20, ge=1, le=10_000)
    counting: Literal["posts", "pairs"] = "posts"  # the paper counts post-hashtag pairs


class LearnedOptions(MethodOptions, frozen=True):
    is_learned = True
    code_version = (RANKER_VERSION,)

    ranker: Literal["learned"] = "learned"
    neighbours: int = 100
    weeks: int = 26
    window_posts: int = 1_000_000
    evidence: tuple[FeatureGroupName, ...] = get_args(FeatureGroupName)

    @property
    def fallback(self) -> KnnOptions:
        return KnnOptions(ranker="weighted", neighbours=self.neighbours)

    def is_enough(self, posts: int) -> bool:
        return posts >= self.window_posts

    @field_serializer("evidence")
    def _as_one_parameter(self, groups: tuple[FeatureGroupName, ...]) -> str:
        return ",".join(groups)


class KnnSettings(BaseModel, frozen=True, extra="forbid"):
    """The `[knn]` table of the settings. What is left out takes the ranker's default."""

    ranker: Ranker = "learned"
    neighbours: int | None = Field(None, ge=1, le=10_000)
    counting: Literal["posts", "pairs"] | None = None
    weeks: PositiveInt | None = None
    window_posts: PositiveInt | None = None
    evidence: tuple[FeatureGroupName, ...] | None = Field(None, min_length=1)

    @property
    def method(self) -> KnnOptions | LearnedOptions:
        kind = LearnedOptions if self.ranker == "learned" else KnnOptions
        given = self.model_dump(include=set(kind.model_fields), exclude_none=True)
        if groups := given.get("evidence"):  # each once, and in one order
            given["evidence"] = [name for name in get_args(FeatureGroupName) if name in groups]
        if self.ranker == "weighted":
            given.setdefault("neighbours", LearnedOptions().neighbours)
        return kind.model_validate(given)


class BaselineOptions(MethodOptions, frozen=True, allow_inf_nan=False):
    """Of a method that is trained on the text of a window's posts, and stored."""

    is_trained = True
    method: ClassVar[str]  # its name in the registry
    # It is fine-tuned, which may take hours, so changed posts do not have it trained again at once.
    is_neural: ClassVar[bool] = False
    # For the default model. The CPU's rate was timed on one core; the GPU's is a guess.
    posts_per_second: ClassVar[dict[str, int]]

    max_posts: PositiveInt = 24_000

    def training_seconds(self, posts: int, device: str) -> float:
        return min(posts, self.max_posts) / self.posts_per_second[device]


class LinearOptions(BaselineOptions, frozen=True):
    """The `[linear]` table of the settings."""

    method = "linear"
    posts_per_second = {"cpu": 2_000}

    penalty: float = Field(1.0, ge=0.001)


class NeuralOptions(BaselineOptions, frozen=True):
    is_neural = True
    fewest_posts = FEWEST_NEURAL_POSTS

    model: str = Field(min_length=1)  # a Hugging Face name, or a folder
    max_posts: int = Field(100_000, ge=FEWEST_NEURAL_POSTS)
    max_tokens: int = Field(96, ge=4)
    epochs: PositiveInt
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat
    seed: int = Field(0, ge=0, lt=2**32)

    def training_seconds(self, posts: int, device: str) -> float:
        return self.epochs * super().training_seconds(posts, device)


class ClassifierOptions(NeuralOptions, frozen=True):
    """The `[classifier]` table of the settings."""

    method = "classifier"
    posts_per_second = {"cpu": 65, "cuda": 1_500}

    model: str = Field(DEFAULT_MODEL, min_length=1)
    epochs: PositiveInt = 5
    learning_rate: PositiveFloat = 1e-4


class Seq2SeqOptions(NeuralOptions, frozen=True):
    """The `[seq2seq]` table of the settings."""

    method = "seq2seq"
    posts_per_second = {"cpu": 13, "cuda": 500}

    model: str = Field("google-t5/t5-small", min_length=1)
    epochs: PositiveInt = 8
    learning_rate: PositiveFloat = 1e-3
