"""Each method's options, and what the pipeline must know of it. This imports nothing heavy.

A score is stale exactly when its method's options, or its data, change.
"""

from collections.abc import Callable, Container, Iterable, Mapping
from typing import ClassVar, Literal, TypeVar, get_args

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, field_serializer, field_validator

from tagdrift.encoders.options import DEFAULT_MODEL
from tagdrift.methods.small_weeks import up_to

Key = TypeVar("Key")
PaperRanker = Literal["frequency", "distance", "exact-distance"]
Ranker = Literal["learned", "weighted", PaperRanker]
FeatureGroupName = Literal[
    "meaning", "wording", "recent", "latest", "centre", "keywords", "popularity", "season",
    "spelling", "letters", "own_posts", "habits", "likely_author",
]  # fmt: skip
# Groups that the settings of a released workspace may name, and those that do their job.
_SUCCESSORS = {"invented": "spelling", "peers": "likely_author"}

# The served predictor is scored as it is, without the author, refreshed every day, and live.
KNN, KNN_TEXT, KNN_DAILY, KNN_LIVE = KNN_METHODS = "knn", "knn_text", "knn_daily", "knn_live"

FEWEST_RANKER_POSTS = 150
_TRAINING_WEEKS = 5
_VOTERS = 100  # of the `weighted` ranker
_WEEKS_IN_A_YEAR, _SEASON_WEEKS = 365.25 / 7, 3
FEWEST_NEURAL_POSTS = 50
RANKER_VERSION = 2  # raise it when a feature changes: stored models are then fitted again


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

    def memory(self, ages: Mapping[Key, int], posts_in: Callable[[Key], int]) -> list[Key]:
        """Those that it also draws on, of the weeks before its window, by their ages in weeks."""
        return []


class KnnOptions(MethodOptions, frozen=True):
    """A ranker that counts the votes of the nearest posts, and learns nothing."""

    ranker: Literal["weighted", PaperRanker] = "frequency"
    neighbours: int = Field(20, ge=1, le=10_000)
    counting: Literal["posts", "pairs"] = "posts"  # the paper counts post-hashtag pairs


class LearnedOptions(MethodOptions, frozen=True):
    is_learned = True
    code_version = (RANKER_VERSION,)

    ranker: Literal["learned"] = "learned"
    neighbours: int = 40
    weeks: int = 26
    years: int = 3
    window_posts: int = 1_000_000
    evidence: tuple[FeatureGroupName, ...] = get_args(FeatureGroupName)

    @property
    def fallback(self) -> KnnOptions:
        return KnnOptions(ranker="weighted", neighbours=_VOTERS)

    def is_enough(self, posts: int) -> bool:
        return posts >= self.window_posts

    def memory(self, ages: Mapping[Key, int], posts_in: Callable[[Key], int]) -> list[Key]:
        """The last year, and this season of those before, up to half as many posts as a window."""

        def off_season(week: Key) -> float:
            years = min(max(1, round(ages[week] / _WEEKS_IN_A_YEAR)), self.years)
            return abs(ages[week] - years * _WEEKS_IN_A_YEAR)

        memory: list[Key] = []
        room = self.window_posts // 2
        for week in sorted(ages, key=off_season) if self.years else ():
            is_in_season = off_season(week) <= _SEASON_WEEKS
            fits = posts_in(week) <= room or (is_in_season and not memory)
            if fits and (is_in_season or ages[week] < _WEEKS_IN_A_YEAR):
                memory.append(week)
                room -= posts_in(week)
        return memory

    def training_weeks(
        self, weeks: Iterable[Key], posts_in: Callable[[Key], int], small: Container[Key]
    ) -> list[Key]:
        """Oldest first, of `weeks`, which go back in time. None if they have too few posts."""
        chosen, posts = list[Key](), 0
        for week in (week for week in weeks if week not in small):
            chosen.insert(0, week)
            posts += posts_in(week)
            if len(chosen) >= _TRAINING_WEEKS and posts >= FEWEST_RANKER_POSTS:
                break
        return chosen if posts >= FEWEST_RANKER_POSTS else []

    @field_serializer("evidence")
    def _as_one_parameter(self, groups: tuple[FeatureGroupName, ...]) -> str:
        return ",".join(groups)


class KnnSettings(BaseModel, frozen=True, extra="forbid"):
    """The `[knn]` table of the settings. What is left out takes the ranker's default."""

    ranker: Ranker = "learned"
    neighbours: int | None = Field(None, ge=1, le=10_000)
    counting: Literal["posts", "pairs"] | None = None
    weeks: PositiveInt | None = None
    years: int | None = Field(None, ge=0, le=5)
    window_posts: PositiveInt | None = None
    evidence: tuple[FeatureGroupName, ...] | None = Field(None, min_length=1)

    @field_validator("evidence", mode="before")
    @classmethod
    def _migrated(cls, groups: object) -> object:
        if not isinstance(groups, list | tuple):
            return groups
        return [_SUCCESSORS.get(str(name), name) for name in groups]

    @property
    def method(self) -> KnnOptions | LearnedOptions:
        kind = LearnedOptions if self.ranker == "learned" else KnnOptions
        given = self.model_dump(include=set(kind.model_fields), exclude_none=True)
        if groups := given.get("evidence"):  # each once, and in one order
            given["evidence"] = [name for name in get_args(FeatureGroupName) if name in groups]
        if self.ranker == "weighted":
            given.setdefault("neighbours", _VOTERS)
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
