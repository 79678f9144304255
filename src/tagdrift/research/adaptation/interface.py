"""What a method is given, what it returns, and how the training loop learns that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from tagdrift.neural.added_layers.interface import NAME
from tagdrift.neural.inputs import TextContext
from tagdrift.neural.masked_lm import MaskedLM
from tagdrift.research.adaptation.masking import examples_of, masked
from tagdrift.research.adaptation.options import AdaptOptions
from tagdrift.research.change.sample import Encode
from tagdrift.research.periods import Period
from tagdrift.trends.options import ChangeOptions

_NEW_LAYER_FACTOR = 10  # of the learning rate, as they start from nothing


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


class MaskedLMLearner:
    """A `Learner` with as many examples as the steps take. Texts repeat if there are too few."""

    def __init__(self, model: MaskedLM, training_set: TrainingSet, options: AdaptOptions) -> None:
        self._model, self._time_masking = model, training_set.time_masking
        self.network = model.model
        names = (name for name, _ in model.model.named_parameters())
        self.rate_factors: dict[str, float] = {
            name: _NEW_LAYER_FACTOR for name in names if NAME in name
        }
        random, size = np.random.default_rng(options.seed), options.steps * options.batch_size
        self._examples: list[tuple[list[int], TextContext]] = []
        for place, (period, texts) in enumerate(training_set.texts.items()):
            share = len(range(place, size, len(training_set.texts)))
            drawn = examples_of(model, texts[random.permutation(len(texts))[:share]], period)
            self._examples += [drawn[at % len(drawn)] for at in range(share)]
        self.lengths = [len(row) for row, _ in self._examples]

    def loss(self, examples: NDArray[np.intp]) -> torch.Tensor:
        # From torch's generator, which the loop seeds at each step.
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        clozes = [
            masked(self._model, row, context, random, self._time_masking)
            for row, context in (self._examples[example] for example in examples)
        ]
        return self._model.training_loss(clozes)
