"""BERT's masking, and perplexity on held-out text with the same masks for every model."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.digests import text_hashes
from tagdrift.evaluation.bootstrap import Resampled, resample
from tagdrift.evaluation.estimates import Gain
from tagdrift.neural.inputs import TextContext
from tagdrift.neural.masked_lm import NO_LABEL, Cloze, MaskedLM, timed

_GAPS = 0.15  # of the tokens
_MASKED, _REPLACED = 0.8, 0.1  # of the gaps. The rest keep their token

Losses = NDArray[np.float64]  # for each text: the sum of its gaps' losses, and their number


def masked(
    model: MaskedLM,
    row: list[int],
    context: TextContext,
    random: np.random.Generator,
    time_masking: float = 0,
) -> Cloze:
    """The text's gaps depend on `random` alone, and not on whether the model has time tokens."""
    inner = np.arange(1, max(2, len(row) - 1))  # not the opening and closing tokens
    gaps = inner[random.random(len(inner)) < _GAPS]
    vocabulary = range(model.tokenizer.vocab_size)  # without added tokens
    text = _hidden(model, row, gaps.tolist() or [int(random.choice(inner))], vocabulary, random)
    text = text._replace(context=context)
    if not model.time_ids:
        return text
    slot = [0] if random.random() < time_masking else []
    token = model.time_ids[context.period]
    return timed(text, _hidden(model, [token], slot, model.time_ids, random))


def examples_of(
    model: MaskedLM, texts: pl.DataFrame, period: int
) -> list[tuple[list[int], TextContext]]:
    """Each `text` as tokens, with its period and its `author`."""
    contexts = (TextContext(period, author) for author in texts["author"])
    return list(zip(model.tokenize(texts["text"].to_list()), contexts, strict=True))


def _hidden(
    model: MaskedLM,
    row: list[int],
    gaps: list[int],
    replacements: Sequence[int],
    random: np.random.Generator,
) -> Cloze:
    ids, labels = list(row), [NO_LABEL] * len(row)
    for gap in gaps:
        labels[gap], draw = row[gap], random.random()
        if draw < _MASKED:
            ids[gap] = model.tokenizer.mask_token_id
        elif draw < _MASKED + _REPLACED:
            ids[gap] = replacements[int(random.integers(len(replacements)))]
    return Cloze(ids, labels)


def losses_of(model: MaskedLM, texts: pl.DataFrame, period: int, seeds: int) -> Losses:
    """Gaps are drawn from the seed and the text."""
    rows = list(zip(examples_of(model, texts, period), text_hashes(texts["text"]), strict=True))
    clozes = [
        masked(model, *example, np.random.default_rng([seed, text_hash]))
        for seed in range(seeds)
        for example, text_hash in rows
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
