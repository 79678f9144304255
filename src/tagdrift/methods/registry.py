"""Every method, by name. Settings, stages, status and the contract tests all go by this table."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from tagdrift.methods.options import (
    KNN,
    KNN_DAILY,
    KNN_LIVE,
    KNN_TEXT,
    ClassifierOptions,
    KnnOptions,
    LearnedOptions,
    LinearOptions,
    MethodOptions,
    Seq2SeqOptions,
)

# A post is predicted from earlier weeks, from those without its author, from earlier days,
# or from all that is over a minute older.
ScoringProtocol = Literal["weekly", "text", "daily", "live"]


@dataclass(frozen=True)
class Method:
    """Its class is a `Baseline` if its options say `is_trained`, and is stored by `retrain`.

    Any other is a `Predictor` that is made as `Class(history, options)`, and is scored every week.
    """

    class_path: str  # within this package. It is named, as `status` must not import it
    options: MethodOptions = field(default_factory=MethodOptions)
    table: str | None = None  # of the settings, which replaces `options`
    protocol: ScoringProtocol = "weekly"

    @property
    def sees_own_week(self) -> bool:
        """Then it must keep to each query's cutoff, and its scores compare with no other's."""
        return self.protocol in ("daily", "live")

    @property
    def setting(self) -> str:
        """What its weekly scores are labelled with. Tw/A is the paper's name for its protocol."""
        return self.protocol if self.sees_own_week else "Tw/A"

    @property
    def predictor_class(self) -> Any:
        return resolve_name(f"{__package__}.{self.class_path}")


METHODS = {
    # Votes rank for these four until the fit stage has a model, and `LearnedRanker` from then on.
    KNN: Method("knn:Knn", LearnedOptions(), table="knn"),
    KNN_TEXT: Method("knn:Knn", LearnedOptions(), table="knn", protocol="text"),
    KNN_DAILY: Method("knn:Knn", LearnedOptions(), table="knn", protocol="daily"),
    KNN_LIVE: Method("knn:Knn", LearnedOptions(), table="knn", protocol="live"),
    # With no table, a method's curve means the same in every workspace.
    "knn_paper": Method("knn:Knn", KnnOptions(ranker="frequency", neighbours=20, weeks=3)),
    "most_common": Method("most_common:MostCommon"),
    "linear": Method("linear:Linear", LinearOptions(), table="linear"),
    "classifier": Method("classifier:Classifier", ClassifierOptions(), table="classifier"),
    "seq2seq": Method("seq2seq:Seq2Seq", Seq2SeqOptions(), table="seq2seq"),
}

BASELINES = tuple(name for name, method in METHODS.items() if method.options.is_trained)

# Settings and forms offer the names, which mypy cannot work out.
if TYPE_CHECKING:
    BaselineName = str
else:
    BaselineName = Literal[BASELINES]


class RetrainOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[retrain]` table of the settings."""

    methods: tuple[BaselineName, ...] = ("linear",)
