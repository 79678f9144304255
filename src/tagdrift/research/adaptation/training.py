"""Training a model on its method's training set, and scoring it before and after."""

import json
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from tagdrift.digests import digest, text_hashes
from tagdrift.encoders.pinning import model_folder, note_training
from tagdrift.evaluation.bootstrap import Resampled, resample
from tagdrift.evaluation.estimates import Gain
from tagdrift.neural.added_layers.interface import NAME
from tagdrift.neural.devices import resolve_device
from tagdrift.neural.inputs import EARLIER, LATER, TextContext
from tagdrift.neural.masked_lm import NO_LABEL, Cloze, MaskedLM, timed
from tagdrift.neural.training import Hyperparameters
from tagdrift.pipeline.training.fine_tune import train_resumably
from tagdrift.pipeline.training.store import Adapted, weeks_behind
from tagdrift.research.adaptation.interface import AdaptInputs, TrainingSet
from tagdrift.research.adaptation.methods import METHODS
from tagdrift.research.adaptation.options import AdaptOptions
from tagdrift.research.adaptation.plan import Plan, digest_of
from tagdrift.research.change.contextual import encode_usages
from tagdrift.research.periods import forms_of, spaced
from tagdrift.storage.store import Writer
from tagdrift.storage.tables import stored_array

log = logging.getLogger(__name__)

_CHECKS = 6

_DIVERGED = 3  # times the perplexity that it started with

_GAPS = 0.15  # of the tokens

_MASKED, _REPLACED = 0.8, 0.1  # of the gaps. The rest keep their token

Losses = NDArray[np.float64]  # for each text: the sum of its gaps' losses, and their number

_NEW_LAYER_FACTOR = 10  # of the learning rate, as they start from nothing


def train_and_score(plan: Plan, writer: Writer, planned: Adapted) -> Adapted:
    settings, options, base = plan.state.settings, plan.options, plan.base
    torch.manual_seed(options.seed)  # new weights are drawn
    model = _base_model(plan)

    def validation_perplexity() -> float:
        return perplexity(losses_of(model, plan.splits[LATER].validation, LATER, seeds=1))

    periods = [split.train for split in plan.splits]
    encode = partial(encode_usages, base, settings.change.layers, settings.device)
    inputs = AdaptInputs(model, periods, plan.labels, plan.words, options, settings.change, encode)
    training_set = METHODS[options.method](inputs)
    initial = validation_perplexity()  # with whatever the method has added
    learner = MaskedLMLearner(model, training_set, options)
    # The loop keeps the highest score, so it is given a log-likelihood.
    worst = -float(np.log(_DIVERGED * initial))
    found = train_resumably(
        writer,
        planned,
        base,
        learner,
        Hyperparameters(1, options.batch_size, options.rate, options.seed, _CHECKS, worst),
        validate=lambda: -float(np.log(validation_perplexity())),
        wanted=plan.wanted,
        device=model.device,
        label=options.method,
    )
    training_set.finish()
    model.model.eval()

    def save(folder: Path) -> None:
        model.save(folder)
        last = max([*plan.weeks, base.trained_through or ""])
        note_training(folder, last or None, [origin.name for origin in plan.origins])

    chosen = {name: getattr(training_set, name) for name in ("words", "tuples", "prompts")}
    explanation = json.dumps(chosen, indent=1, ensure_ascii=False)
    found |= {
        "perplexity": _gains(plan, _losses_before(plan), _losses(plan, model), training_set.words),
        "dating": _dating(plan, model) if model.time_ids else {},
        "posts": len(learner.lengths),
        "files": {
            "model": writer.add_folder("model", save),
            "lesson": writer.add("lesson.txt", lambda file: file.write(explanation.encode())),
        },
    }
    return planned.model_copy(update=found)


class MaskedLMLearner:
    """A `Learner` with as many examples as the steps take. Texts repeat if there are too few."""

    def __init__(self, model: MaskedLM, training_set: TrainingSet, options: AdaptOptions) -> None:
        self._model, self._time_masking = model, training_set.time_masking
        self.network = model.model
        added = (name for name, _ in model.model.named_parameters() if NAME in name)
        self.rate_factors: dict[str, float] = dict.fromkeys(added, _NEW_LAYER_FACTOR)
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


def _losses(plan: Plan, model: MaskedLM) -> Losses:
    """The earlier period's held-out texts, then the later's."""
    log.info("Scoring %s held-out texts.", f"{sum(len(split.test) for split in plan.splits):,}")
    seeds = plan.options.mask_seeds
    losses = [losses_of(model, split.test, n, seeds) for n, split in enumerate(plan.splits)]
    return np.vstack(losses)


def _base_model(plan: Plan) -> MaskedLM:
    options, device = plan.options, resolve_device(plan.state.settings.device)
    return MaskedLM(options.model, model_folder(plan.base), options.max_tokens, device)


def _losses_before(plan: Plan) -> Losses:
    """Every method that starts from one model shares them."""
    workspace, tests = plan.state.workspace, [digest_of(split.test) for split in plan.splits]
    fingerprint = digest(tests, plan.base.fingerprint, plan.options.mask_seeds)
    return stored_array(
        workspace.study(f"adapt.{fingerprint}"),
        "losses",
        fingerprint,
        sorted({*plan.weeks, *weeks_behind(workspace, plan.options.model)}),
        lambda: _losses(plan, _base_model(plan)),
        plan.is_current,
    )


def _gains(plan: Plan, before: Losses, after: Losses, words: Sequence[str]) -> dict[str, Gain]:
    texts, documents = pl.concat(split.test for split in plan.splits)["text", "document"]
    is_later = np.arange(len(texts)) >= len(plan.splits[EARLIER].test)
    groups = {"earlier": ~is_later, "later": is_later}
    if words:
        has_word = spaced(texts).str.contains_any(forms_of(words)["form"].to_list()).to_numpy()
        groups |= {"later_flagged": is_later & has_word, "later_other": is_later & ~has_word}
    return {
        name: gain(before[rows], after[rows], documents.to_numpy()[rows])
        for name, rows in groups.items()
        if rows.any()
    }


def _dating(plan: Plan, model: MaskedLM) -> dict[str, float]:
    dates = (model.dates(split.test["text"].to_list()).argmax(1) for split in plan.splits)
    is_right = [guesses == period for period, guesses in enumerate(dates)]
    sizes = [len(verdicts) for verdicts in is_right]
    return {"accuracy": float(np.concatenate(is_right).mean()), "majority": max(sizes) / sum(sizes)}


def masked(
    model: MaskedLM,
    row: list[int],
    context: TextContext,
    random: np.random.Generator,
    time_masking: float = 0,
) -> Cloze:
    """As in BERT. The gaps depend on `random` alone, not on whether the model has time tokens."""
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
    """Gaps are drawn from the seed and the text, so every model has the same."""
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
    value = np.expm1(difference.value / gaps.value).item()
    change = Resampled(value, np.expm1(difference.draws / gaps.draws))
    return Gain(len(before), perplexity(before), perplexity(after), change.estimate)
