"""Training on sentences that state how a pivot's anchors changed."""

import random
import re
from collections.abc import Sequence

import polars as pl
import torch
import transformers

from tagdrift.encoders.options import EncoderOptions
from tagdrift.encoders.pinning import model_folder, pin_model
from tagdrift.errors import ModelError
from tagdrift.neural.beam_search import beam_search
from tagdrift.neural.inputs import LATER
from tagdrift.neural.pretrained import load_model, load_tokenizer, loading
from tagdrift.research.adaptation.interface import AdaptInputs, TrainingSet
from tagdrift.research.adaptation.options import Perturbation
from tagdrift.research.adaptation.tuples import tuples_of
from tagdrift.research.periods import Period

# The authors' own, which are inputs to the model and so are kept word for word.
MANUAL = (
    "{w} is associated with {u} in {T1}, whereas it is associated with {v} in {T2}.",
    "Unlike in {T1}, where {u} was associated with {w}, in {T2} {v} is associated with {w}.",
    "The meaning of {w} changed from {T1} to {T2} respectively from {u} to {v}.",
)
_FIELDS = "{u}", "{T1}", "{v}", "{T2}"  # T5 writes what comes before each
_SLOTS = [f"<extra_id_{number}>" for number in range(len(_FIELDS) + 1)]
_BEAMS, _MOST_TOKENS, _TUPLES, _SENTENCE = 20, 18, 10, 300

_WORD = re.compile(r"(?<![{\w])\w+")  # and not a field


def prompts(inputs: AdaptInputs) -> TrainingSet:
    options, (first, second) = inputs.options, inputs.labels
    tuples = tuples_of(inputs.periods, options.tuples, options.pivots, inputs.encode)
    templates = MANUAL if options.templates == "manual" else learn_templates(inputs, tuples)
    if how := options.perturbation:
        templates = [perturbed(template, how, options.seed) for template in templates]
    filled = (
        template.format(w=w, u=u, v=v, T1=first, T2=second)
        for w, u, v in tuples
        for template in templates
    )
    texts = list(dict.fromkeys(filled))
    return TrainingSet(
        {LATER: pl.DataFrame({"text": texts, "author": None})}, tuples=tuples, prompts=texts
    )


def learn_templates(inputs: AdaptInputs, tuples: Sequence[tuple[str, str, str]]) -> list[str]:
    """One beam search for all tuples together, between a real sentence of each anchor."""
    name, device = inputs.options.template_model, inputs.model.device
    folder = model_folder(pin_model(EncoderOptions(name), cleaning=0))
    remedy = "Set `adapt.template_model` to a T5, or take --templates manual."
    with loading(name, "a writer of templates", remedy):
        tokenizer = load_tokenizer(folder)
        model = load_model(folder, torch.float32, transformers.AutoModelForSeq2SeqLM).to(device)
        slots = list(map(tokenizer.get_vocab().__getitem__, _SLOTS))
    (earlier, later), (first, second) = inputs.periods, inputs.labels
    gapped = " ".join(f"{slot} {field}" for slot, field in zip(_SLOTS, _FIELDS, strict=False))
    texts = [
        _sentence(earlier, u)
        + f" {gapped} ".format(u=u, v=v, T1=first, T2=second)
        + _sentence(later, v)
        for _, u, v in tuples[:: max(1, len(tuples) // _TUPLES)][:_TUPLES]
    ]
    special = {*slots, *tokenizer.all_special_ids}

    def fills_slots_in_order(tokens: tuple[int, ...]) -> bool:
        opened = [token for token in tokens if token in special]
        return tokens[0] == slots[0] and opened == slots[: len(opened)]

    batch = tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False)
    (hypotheses,) = beam_search(
        model,
        dict(batch.to(device)),
        _BEAMS,
        _MOST_TOKENS,
        slots[-1],
        len(texts),
        fills_slots_in_order,
    )
    found = (_template(tokenizer.decode(hypothesis.tokens[1:])) for hypothesis in hypotheses)
    if not (templates := list(dict.fromkeys(filter(None, found)))):
        raise ModelError(f"{name} wrote no template.", remedy)
    return templates[: len(MANUAL)]


def _sentence(period: Period, word: str) -> str:
    texts = period.texts["text"].filter(period.spaced.str.contains(f" {word} ", literal=True))
    return str(texts[0])[:_SENTENCE]


def _template(written: str) -> str | None:
    """None if a slot holds what could be taken for a field."""
    if not (fills := re.fullmatch(r"\s*" + "([^<>{}]*)".join(_SLOTS), written)):
        return None
    parts = (f"{fill} {field}" for fill, field in zip(fills.groups(), _FIELDS, strict=True))
    return " ".join(" ".join(parts).split())


def perturbed(template: str, how: Perturbation, seed: int) -> str:
    """Its words in another order, or half of them gone. Fields and punctuation stay in place."""
    words, draw = _WORD.findall(template), random.Random(f"{seed} {template}")
    changed = list(words)
    if how == "deleted":
        for place in draw.sample(range(len(words)), (len(words) + 1) // 2):
            changed[place] = ""
    elif len(set(words)) < 2:  # they have no other order, so they go after the last field
        return " ".join([*_WORD.sub("", template).split(), *words])
    while changed == words and len(set(words)) > 1:
        draw.shuffle(changed)
    return " ".join(_WORD.sub(lambda _: changed.pop(0), template).split())
