"""What a method is given, what it returns, and how the training loop learns that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from tagdrift.neural.masked_lm import MaskedLM
from tagdrift.neural.own_layers.interface import NAME
from tagdrift.neural.provenance import Provenance
from tagdrift.research.adaptation.masking import examples_of, with_gaps
from tagdrift.research.adaptation.options import AdaptOptions
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.periods import Period
from tagdrift.trends.sample import Encode

_FASTER = 10  # for layers that start from nothing


@dataclass(frozen=True)
class Material:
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
class Lesson:
    texts: Mapping[int, pl.DataFrame]  # `text` and `author`. Periods share the budget equally
    time_masking: float = 0
    words: Sequence[str] = ()  # that it is about: held-out texts with them are scored apart
    tuples: Sequence[tuple[str, str, str]] = ()
    prompts: Sequence[str] = ()
    finish: Callable[[], object] = field(default=lambda: None)  # once the training is over


Method = Callable[[Material], Lesson]  # which may also change the model


class Pupil:
    """A `Learner` with as many examples as the steps take. Too few texts come round again."""

    def __init__(self, model: MaskedLM, lesson: Lesson, options: AdaptOptions) -> None:
        self._model, self._time_masking = model, lesson.time_masking
        self.network = model.model
        names = (name for name, _ in model.model.named_parameters())
        self.rate_factors: dict[str, float] = {name: _FASTER for name in names if NAME in name}
        random, size = np.random.default_rng(options.seed), options.steps * options.batch_size
        self._examples: list[tuple[list[int], Provenance]] = []
        for place, (period, texts) in enumerate(lesson.texts.items()):
            share = len(range(place, size, len(lesson.texts)))
            drawn = examples_of(model, texts[random.permutation(len(texts))[:share]], period)
            self._examples += [drawn[at % len(drawn)] for at in range(share)]
        self.lengths = [len(row) for row, _ in self._examples]

    def loss(self, examples: NDArray[np.intp]) -> torch.Tensor:
        # From torch's generator, which the loop seeds at each step.
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        clozes = [
            with_gaps(self._model, row, provenance, random, self._time_masking)
            for row, provenance in (self._examples[each] for each in examples)
        ]
        return self._model.training_loss(clozes)
