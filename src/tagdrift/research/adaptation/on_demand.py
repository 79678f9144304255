"""LoRA on only the later texts of words that changed."""

import polars as pl

from tagdrift.errors import UsageError
from tagdrift.neural.provenance import LATER
from tagdrift.research.adaptation.interface import Lesson, Material
from tagdrift.research.change.methods import SCORERS
from tagdrift.trends.ranking import rank
from tagdrift.trends.sample import Sample
from tagdrift.trends.significance import SIGNIFICANT
from tagdrift.trends.vocabulary import newcomers, occurrences, shared_words

_USAGES = 30  # enough to flag a word by, and no more work than the training


def on_demand(material: Material) -> Lesson:
    from peft import LoraConfig, get_peft_model

    options, later = material.options, material.periods[LATER]
    words = list(material.words) or _flagged(material)
    if not (words and len(rows := occurrences(later, words)["row"].unique().sort())):
        raise UsageError(
            "No word that changed is in the later text, so there is nothing to learn on demand.",
            "Name words with --words, or take --method finetune.",
        )
    if options.random_sentences:
        rows = pl.int_range(len(later), eager=True).sample(len(rows), seed=options.seed)
    size = options.lora_rank
    lora = LoraConfig(r=size, lora_alpha=2 * size, target_modules="all-linear")
    adapted = get_peft_model(material.model.model, lora)
    return Lesson({LATER: later.texts[rows]}, words=words, finish=adapted.merge_and_unload)


def _flagged(material: Material) -> list[str]:
    """Up to half are new words. The others are those whose means moved most, and not by chance."""
    (earlier, later), count = material.periods, material.options.flagged
    options = material.change.model_copy(update={"usages": _USAGES})
    words = shared_words(earlier, later)["word"].head(options.words).to_list()
    moved: list[str] = []
    if words:
        sample = Sample.of_words(material.periods, words, options, material.encode)
        ranking = rank(sample, SCORERS["means"])
        moved = ranking.filter(pl.col("p_value") < SIGNIFICANT)["word"].to_list()
    return [*newcomers(later, earlier, options.fewest_usages)[: count // 2], *moved][:count]
