"""The ways to adapt, by name."""

import logging
from typing import Any

import polars as pl
import torch

from tagdrift.errors import UsageError
from tagdrift.neural.added_layers.attention import TemporalAttention
from tagdrift.neural.added_layers.dcwe import Offsets
from tagdrift.neural.added_layers.interface import require_alterable
from tagdrift.neural.inputs import LATER
from tagdrift.research.adaptation import options
from tagdrift.research.adaptation.interface import AdaptInputs, Method, TrainingSet
from tagdrift.research.adaptation.mentions import graph_of, mentions
from tagdrift.research.adaptation.prompts import prompts
from tagdrift.research.change.methods import SCORERS
from tagdrift.research.change.sample import TextSample
from tagdrift.research.periods import content_words, newcomers, occurrences, shared_words
from tagdrift.trends.distances import SIGNIFICANT
from tagdrift.trends.ranking import rank

log = logging.getLogger(__name__)

_USAGES = 30  # enough to flag a word by, and no more work than the training
_MOST_WORDS = 100_000


def finetune(inputs: AdaptInputs) -> TrainingSet:
    return TrainingSet({LATER: inputs.periods[LATER].texts})


def time_masking(inputs: AdaptInputs) -> TrainingSet:
    inputs.model.add_time_tokens()
    return TrainingSet(inputs.both_periods, time_masking=inputs.options.time_masking)


def temporal_attention(inputs: AdaptInputs) -> TrainingSet:
    model, options = inputs.model, inputs.options
    require_alterable(model.model, model.name)
    training_set = TrainingSet(inputs.both_periods)
    if options.with_time_masking:
        training_set = time_masking(inputs)
    TemporalAttention(model.model, options.residual_attention).attach(model.model)
    return training_set


def on_demand(inputs: AdaptInputs) -> TrainingSet:
    """LoRA on only the later texts of words that changed."""
    from peft import LoraConfig, get_peft_model

    options, later = inputs.options, inputs.periods[LATER]
    words = list(inputs.words) or _flagged(inputs)
    if not (words and len(rows := occurrences(later, words)["row"].unique().sort())):
        raise UsageError(
            "No word that changed is in the later text, so there is nothing to learn on demand.",
            "Name words with --words, or take --method finetune.",
        )
    if options.random_sentences:
        rows = pl.int_range(len(later), eager=True).sample(len(rows), seed=options.seed)
    size = options.lora_rank
    lora = LoraConfig(r=size, lora_alpha=2 * size, target_modules="all-linear")
    adapted = get_peft_model(inputs.model.model, lora)
    return TrainingSet({LATER: later.texts[rows]}, words=words, finish=adapted.merge_and_unload)


def _flagged(inputs: AdaptInputs) -> list[str]:
    """Up to half are new words. The others are those whose means moved most, and not by chance."""
    (earlier, later), count = inputs.periods, inputs.options.flagged
    options = inputs.change.model_copy(update={"usages": _USAGES})
    words = shared_words(earlier, later)["word"].head(options.words).to_list()
    moved: list[str] = []
    if words:
        sample = TextSample.of_words(inputs.periods, words, options, inputs.encode)
        ranking = rank(sample, SCORERS["means"])
        moved = ranking.filter(pl.col("p_value") < SIGNIFICANT)["word"].to_list()
    return [*newcomers(later, earlier, options.fewest_usages)[: count // 2], *moved][:count]


def dcwe(inputs: AdaptInputs) -> TrainingSet:
    """Offsets to a word's embedding by period and, where posts mention accounts, by author."""
    model, options, graph = inputs.model, inputs.options, None
    require_alterable(model.model, model.name)
    if options.social and (mentioned := mentions(inputs.periods)).height:
        graph = graph_of(mentioned, options.seed)
        log.info("The graph of mentions has %s accounts.", f"{len(graph.keys):,}")
    elif options.social:
        log.info("No author mentions an account, so the offsets are for time alone.")
    offsets = Offsets(model.model, accounts=len(graph.keys) if graph else 0)
    if graph and offsets.social:
        for name, array in graph._asdict().items():
            offsets.social.get_buffer(name).copy_(torch.from_numpy(array))
    offsets.movable[_whole_words(model.tokenizer, inputs)] = True
    offsets.penalties[:] = torch.tensor([options.size_penalty, options.step_penalty])
    offsets.attach(model.model)
    return TrainingSet(inputs.both_periods)


def _whole_words(tokenizer: Any, inputs: AdaptInputs) -> list[int]:
    """The tokens that are frequent content words, as they stand within a sentence or start one."""
    counts = pl.concat(map(content_words, inputs.periods)).group_by("word").sum()
    words = counts.sort("texts", "word", descending=True)["word"].head(_MOST_WORDS)
    forms = [space + form for word in words for form in (word, word.title()) for space in ("", " ")]
    rows = tokenizer(forms or [""], add_special_tokens=False)["input_ids"]
    return list({row[0] for row in rows if len(row) == 1} - {tokenizer.unk_token_id})


METHODS: dict[options.Method, Method] = {
    "finetune": finetune,
    "prompts": prompts,
    "time-masking": time_masking,
    "on-demand": on_demand,
    "temporal-attention": temporal_attention,
    "dcwe": dcwe,
}
