"""What a method is given, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from tagdrift.neural.masked_lm import MaskedLM
from tagdrift.research.adaptation.options import AdaptOptions
from tagdrift.research.change.sample import Encode
from tagdrift.research.periods import Period
from tagdrift.trends.options import ChangeOptions


@dataclass(frozen=True)
class AdaptInputs:
    """No held-out text is in it."""

    model: MaskedLM
    periods: Sequence[Period]
    labels: tuple[str, str]  # what a prompt calls them
    words: Sequence[str]  # those that the user has flagged
    options: AdaptOptions
    change: ChangeOptions
    encode: Encode  # with the model as it was

    @property
    def both_periods(self) -> dict[int, pl.DataFrame]:
        return dict(enumerate(period.texts for period in self.periods))


@dataclass(frozen=True)
class TrainingSet:
    texts: Mapping[int, pl.DataFrame]  # `text` and `author`. Periods share the budget equally
    time_masking: float = 0
    words: Sequence[str] = ()  # that it is about: held-out texts with them are scored apart
    tuples: Sequence[tuple[str, str, str]] = ()
    prompts: Sequence[str] = ()
    finish: Callable[[], object] = field(default=lambda: None)  # once the training is over


Method = Callable[[AdaptInputs], TrainingSet]  # which may also change the model
