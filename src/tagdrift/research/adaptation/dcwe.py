"""Offsets to a word's embedding by period and, where posts mention accounts, by author."""

import logging
from typing import Any

import polars as pl
import torch

from tagdrift.neural.own_layers.interface import require_alterable
from tagdrift.neural.own_layers.offsets import Offsets
from tagdrift.research.adaptation.interface import Lesson, Material
from tagdrift.research.adaptation.mentions import graph_of, mentions
from tagdrift.trends.vocabulary import content_words

log = logging.getLogger(__name__)

_MOST_WORDS = 100_000


def dcwe(material: Material) -> Lesson:
    model, options, graph = material.model, material.options, None
    require_alterable(model.model, model.name)
    if options.social and (mentioned := mentions(material.periods)).height:
        graph = graph_of(mentioned, options.seed)
        log.info("The graph of mentions has %s accounts.", f"{len(graph.keys):,}")
    elif options.social:
        log.info("No author mentions an account, so the offsets are for time alone.")
    offsets = Offsets(model.model, accounts=len(graph.keys) if graph else 0)
    if graph and offsets.social:
        for name, array in graph._asdict().items():
            offsets.social.get_buffer(name).copy_(torch.from_numpy(array))
    offsets.movable[_whole_words(model.tokenizer, material)] = True
    offsets.penalties[:] = torch.tensor([options.size_penalty, options.step_penalty])
    offsets.join(model.model)
    return Lesson(material.both_periods)


def _whole_words(tokenizer: Any, material: Material) -> list[int]:
    """The tokens that are frequent content words, as they stand within a sentence or start one."""
    counts = pl.concat(map(content_words, material.periods)).group_by("word").sum()
    words = counts.sort("texts", "word", descending=True)["word"].head(_MOST_WORDS)
    forms = [space + form for word in words for form in (word, word.title()) for space in ("", " ")]
    rows = tokenizer(forms or [""], add_special_tokens=False)["input_ids"]
    return list({row[0] for row in rows if len(row) == 1} - {tokenizer.unk_token_id})
