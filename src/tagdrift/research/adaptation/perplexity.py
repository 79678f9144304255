"""Perplexity on held-out text, with the same gaps for every model."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.digests import text_hashes
from tagdrift.evaluation.bootstrap import Resampled, resample
from tagdrift.evaluation.estimates import Gain
from tagdrift.neural.masked_lm import MaskedLM
from tagdrift.research.adaptation.masking import examples_of, with_gaps

Losses = NDArray[np.float64]  # for each text: the sum of its gaps' losses, and their number


def losses_of(model: MaskedLM, texts: pl.DataFrame, period: int, seeds: int) -> Losses:
    """Gaps are drawn from the seed and the text."""
    rows = list(zip(examples_of(model, texts, period), text_hashes(texts["text"]), strict=True))
    clozes = [
        with_gaps(model, *example, np.random.default_rng([seed, lot]))
        for seed in range(seeds)
        for example, lot in rows
    ]
    losses: Losses = model.losses(clozes).reshape(seeds, len(texts), 2).sum(axis=0)
    return losses


def perplexity(losses: Losses) -> float:
    total, gaps = losses.sum(axis=0)
    return float(np.exp(min(total / gaps, 700)))


def gain(before: Losses, after: Losses, documents: NDArray[np.int_]) -> Gain:
    """The interval is from resampling the texts' documents, for both models together."""
    names, places = np.unique(documents, return_inverse=True)
    sums = np.zeros((len(names), 2))
    np.add.at(sums, places, np.column_stack([after[:, 0] - before[:, 0], before[:, 1]]))
    difference, gaps = resample([sums])
    change = Resampled(
        np.expm1(difference.value / gaps.value).item(), np.expm1(difference.draws / gaps.draws)
    )
    return Gain(len(before), perplexity(before), perplexity(after), change.estimate)
