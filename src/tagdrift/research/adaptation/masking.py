"""BERT's gaps: 15% of the tokens, of which 80% are masked, 10% replaced and 10% left."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tagdrift.neural.masked_lm import NO_LABEL, Cloze, MaskedLM, timed
from tagdrift.neural.provenance import Provenance

_GAPS = 0.15
_MASKED, _REPLACED = 0.8, 0.1


def with_gaps(
    model: MaskedLM,
    row: list[int],
    provenance: Provenance,
    random: np.random.Generator,
    time_masking: float = 0,
) -> Cloze:
    """The text's gaps depend on `random` alone, and not on whether the model has time tokens."""
    inner = np.arange(1, max(2, len(row) - 1))  # not the opening and closing tokens
    gaps = inner[random.random(len(inner)) < _GAPS]
    vocabulary = range(model.tokenizer.vocab_size)  # without added tokens
    text = _hidden(model, row, gaps.tolist() or [int(random.choice(inner))], vocabulary, random)
    text = text._replace(provenance=provenance)
    if not model.time_ids:
        return text
    slot = [0] if random.random() < time_masking else []
    token = model.time_ids[provenance.period]
    return timed(text, _hidden(model, [token], slot, model.time_ids, random))


def examples_of(
    model: MaskedLM, texts: pl.DataFrame, period: int
) -> list[tuple[list[int], Provenance]]:
    """Each `text` as tokens, with its period and its `author`."""
    provenances = (Provenance(period, author) for author in texts["author"])
    return list(zip(model.tokenize(texts["text"].to_list()), provenances, strict=True))


def _hidden(
    model: MaskedLM,
    row: list[int],
    gaps: list[int],
    replacements: Sequence[int],
    random: np.random.Generator,
) -> Cloze:
    ids, labels = list(row), [NO_LABEL] * len(row)
    for gap in gaps:
        labels[gap], fate = row[gap], random.random()
        if fate < _MASKED:
            ids[gap] = model.tokenizer.mask_token_id
        elif fate < _MASKED + _REPLACED:
            ids[gap] = replacements[int(random.integers(len(replacements)))]
    return Cloze(ids, labels)
