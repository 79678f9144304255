"""Training on sentences that state how a pivot's company changed."""

import re
from collections.abc import Sequence

import polars as pl
import torch
import transformers

from tagdrift.encoders.options import EncoderOptions
from tagdrift.encoders.pinning import model_folder, pin_model
from tagdrift.errors import ModelError
from tagdrift.neural.beam_search import beam_search
from tagdrift.neural.pretrained import load_model, load_tokenizer, loading
from tagdrift.neural.provenance import LATER
from tagdrift.research.adaptation.interface import Lesson, Material
from tagdrift.research.adaptation.perturbations import perturbed
from tagdrift.research.adaptation.tuples import tuples_of
from tagdrift.trends.periods import Period

# The authors' own, which are inputs to the model and so are kept word for word.
MANUAL = (
    "{w} is associated with {u} in {T1}, whereas it is associated with {v} in {T2}.",
    "Unlike in {T1}, where {u} was associated with {w}, in {T2} {v} is associated with {w}.",
    "The meaning of {w} changed from {T1} to {T2} respectively from {u} to {v}.",
)
_FIELDS = "{u}", "{T1}", "{v}", "{T2}"  # T5 writes what comes before each
_SLOTS = [f"<extra_id_{number}>" for number in range(len(_FIELDS) + 1)]
_BEAMS, _MOST_TOKENS, _TUPLES, _SENTENCE = 20, 18, 10, 300


def prompts(material: Material) -> Lesson:
    options, (first, second) = material.options, material.labels
    tuples = tuples_of(material.periods, options.tuples, options.pivots, material.encode)
    templates = MANUAL if options.templates == "manual" else learn_templates(material, tuples)
    if how := options.perturbation:
        templates = [perturbed(each, how, options.seed) for each in templates]
    filled = (
        each.format(w=w, u=u, v=v, T1=first, T2=second) for w, u, v in tuples for each in templates
    )
    texts = list(dict.fromkeys(filled))
    return Lesson(
        {LATER: pl.DataFrame({"text": texts, "author": None})}, tuples=tuples, prompts=texts
    )


def learn_templates(material: Material, tuples: Sequence[tuple[str, str, str]]) -> list[str]:
    """One beam search for all tuples together, between a real sentence of each anchor."""
    name, device = material.options.template_model, material.model.device
    folder = model_folder(pin_model(EncoderOptions(name), cleaning=0))
    remedy = "Set `adapt.template_model` to a T5, or take --templates manual."
    with loading(name, "a writer of templates", remedy):
        tokenizer = load_tokenizer(folder)
        model = load_model(folder, torch.float32, transformers.AutoModelForSeq2SeqLM).to(device)
        slots = list(map(tokenizer.get_vocab().__getitem__, _SLOTS))
    (earlier, later), (first, second) = material.periods, material.labels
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

    inputs = tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False)
    (written,) = beam_search(
        model,
        dict(inputs.to(device)),
        _BEAMS,
        _MOST_TOKENS,
        slots[-1],
        len(texts),
        fills_slots_in_order,
    )
    found = (_template(tokenizer.decode(each.tokens[1:])) for each in written)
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
