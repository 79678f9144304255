"""Training a model on its method's training set, and scoring it before and after."""

import json
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import torch

from tagdrift.digests import digest
from tagdrift.encoders.pinning import model_folder, note_training
from tagdrift.evaluation.estimates import Gain
from tagdrift.neural.devices import resolve_device
from tagdrift.neural.inputs import EARLIER, LATER
from tagdrift.neural.masked_lm import MaskedLM
from tagdrift.neural.training import Hyperparameters
from tagdrift.pipeline.training.fine_tune import train_resumably
from tagdrift.pipeline.training.store import Adapted, weeks_behind
from tagdrift.research.adaptation.interface import AdaptInputs, MaskedLMLearner
from tagdrift.research.adaptation.masking import Losses, gain, losses_of, perplexity
from tagdrift.research.adaptation.methods import METHODS
from tagdrift.research.adaptation.plan import Plan, digest_of
from tagdrift.research.change.contextual import encode_usages
from tagdrift.research.periods import spaced
from tagdrift.research.vocabulary import forms_of
from tagdrift.storage.store import Writer
from tagdrift.storage.tables import stored_array

log = logging.getLogger(__name__)

_CHECKS = 6
_DIVERGED = 3  # times the perplexity that it started with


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

    explanation = json.dumps(
        {name: getattr(training_set, name) for name in ("words", "tuples", "prompts")},
        indent=1,
        ensure_ascii=False,
    )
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


def _losses(plan: Plan, model: MaskedLM) -> Losses:
    """The earlier period's held-out texts, then the later's."""
    log.info("Scoring %s held-out texts.", f"{sum(len(split.test) for split in plan.splits):,}")
    seeds = plan.options.mask_seeds
    return np.vstack(
        [losses_of(model, split.test, n, seeds) for n, split in enumerate(plan.splits)]
    )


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
