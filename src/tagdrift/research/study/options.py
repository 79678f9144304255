"""The settings of `tagdrift study`."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, Field, PositiveInt

QuickMethod = Literal[
    "knn_paper", "knn", "knn_text", "knn_daily", "knn_live", "linear", "most_common"
]
NeuralMethod = Literal["classifier", "seq2seq"]
Method = Literal[QuickMethod, NeuralMethod]
Preset = Literal["default", "paper"]

QUICK_METHODS: tuple[str, ...] = get_args(QuickMethod)
NEURAL_METHODS: tuple[str, ...] = get_args(NeuralMethod)
METHODS = QUICK_METHODS + NEURAL_METHODS


class PaperOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[study.paper]` table: what a smaller machine may have to change in the preset."""

    model: str = "facebook/bart-large"
    epochs: PositiveInt = 30
    encoders: tuple[str, ...] = ("seq2seq", "vinai/bertweet-base")


class StudyOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[study]` table."""

    train_weeks: PositiveInt = 3
    test_weeks: PositiveInt = 1
    held_out: float = Field(0.1, gt=0, le=0.5)
    neighbours: tuple[Annotated[int, Field(ge=1, le=10_000)], ...] = (5, 10, 20, 50, 100, 200)
    neural_buckets: PositiveInt | None = None  # all
    encoders: tuple[str, ...] = ()  # classifier, seq2seq, Hugging Face names or folders
    encoder_buckets: PositiveInt | None = 2
    paper: PaperOptions = PaperOptions()
