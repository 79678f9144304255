"""Training on sentences that state how a pivot's anchors changed.

The tuples are Tang, Zhou and Bollegala's: a pivot of both periods, and an anchor from each.
"""

import random
import re
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
import transformers
from numpy.typing import NDArray

from tagdrift.encoders.options import EncoderOptions
from tagdrift.encoders.pinning import model_folder, pin_model
from tagdrift.errors import ModelError, UsageError
from tagdrift.neural.beam_search import beam_search
from tagdrift.neural.inputs import LATER
from tagdrift.neural.pretrained import load_model, load_tokenizer, loading
from tagdrift.research.adaptation.interface import AdaptInputs, TrainingSet
from tagdrift.research.adaptation.options import Perturbation, Tuples
from tagdrift.research.change.sample import Encode, sample_usages
from tagdrift.research.periods import Period, content_words, shared_words
from tagdrift.trends.distances import unit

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

_PIVOTS = _CANDIDATES = 100  # the authors' k

_ANCHORS = 5  # of each period, for a pivot

_USAGES = 10  # behind a word's contextual vector

_FEWEST_TEXTS, _ENOUGH_TEXTS, _ENOUGH_SHARE = 3, 100, 0.005  # for an anchor

Affinities = NDArray[np.floating]  # a row for each pivot, and a column for each anchor


def prompts(inputs: AdaptInputs) -> TrainingSet:
    options, (first, second) = inputs.options, inputs.labels
    tuples = tuples_of(inputs.periods, options.tuples, options.pivots, inputs.encode)
    templates = MANUAL if options.templates == "manual" else learn_templates(inputs, tuples)
    if how := options.perturbation:
        templates = [perturbed(template, how, options.seed) for template in templates]
    fields = ({"w": w, "u": u, "v": v, "T1": first, "T2": second} for w, u, v in tuples)
    filled = (template.format(**values) for values, template in product(fields, templates))
    texts = list(dict.fromkeys(filled))
    later = pl.DataFrame({"text": texts, "author": None})
    return TrainingSet({LATER: later}, tuples=tuples, prompts=texts)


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


class Pivot(NamedTuple):
    word: str
    score: float
    earlier: list[str]  # its anchors, the best first
    later: list[str]


def tuples_of(
    periods: Sequence[Period], by: Tuples, count: int, encode: Encode
) -> list[tuple[str, str, str]]:
    """Those of the `count` best pivots, the best first."""
    shared = shared_words(*periods).filter(pl.col("texts") >= _FEWEST_TEXTS)
    words = shared["word"].head(_PIVOTS).to_list()
    pivots = []
    if words:
        pivots = _by_context(periods, words, encode) if by == "context" else _by_pmi(periods, words)
    if by != "frequency":
        pivots.sort(key=lambda pivot: -pivot.score)
    found = [
        (pivot.word, before, after)
        for pivot in pivots[:count]
        for before, after in product(pivot.earlier[:_ANCHORS], pivot.later[:_ANCHORS])
        if before != after
    ]
    if not found:
        raise UsageError(
            "The periods share no pivot: a word that both use often, each in company of its own.",
            "Give more text, or take --method finetune.",
        )
    return found


def _by_pmi(periods: Sequence[Period], words: list[str]) -> list[Pivot]:
    """A pivot's score is how little its two lists of anchors overlap."""
    own = ((period, _anchors(period)) for period in periods)
    lists = [_nearest(words, anchors, _pmi(period, words, anchors)) for period, anchors in own]
    return [
        Pivot(word, 1 - len({*earlier} & {*later}) / len({*earlier, *later}), earlier, later)
        for word, earlier, later in zip(words, *lists, strict=True)
        if earlier and later
    ]


def _by_context(periods: Sequence[Period], words: list[str], encode: Encode) -> list[Pivot]:
    """An anchor counts by how much nearer the pivot it is in its own period than in the other."""
    own = [_anchors(period) for period in periods]
    anchors = sorted({*words, *own[0], *own[1]})
    place = {anchor: number for number, anchor in enumerate(anchors)}
    cosines, lists = [], []
    for period, its_own in zip(periods, own, strict=True):
        usages = sample_usages([period], anchors, _USAGES)
        encoded = encode(usages, "context")
        vectors = np.zeros((len(anchors), encoded.shape[1]), dtype=np.float32)
        np.add.at(vectors, [place[word] for word in usages["word"]], encoded)
        cosines.append(unit(vectors[[place[word] for word in words]]) @ unit(vectors).T)
        columns = [place[anchor] for anchor in its_own]
        lists.append(_nearest(words, its_own, cosines[-1][:, columns]))
    pivots = []
    for word, shifts, earlier, later in zip(words, cosines[1] - cosines[0], *lists, strict=True):
        shift: Callable[[str], float] = dict(zip(anchors, shifts, strict=True)).__getitem__
        if earlier and later:
            score = np.mean(list(map(shift, later))) - np.mean(list(map(shift, earlier)))
            best = sorted(earlier, key=shift), sorted(later, key=shift, reverse=True)
            pivots.append(Pivot(word, float(score), *best))
    return pivots


def _anchors(period: Period) -> list[str]:
    enough = np.clip(_ENOUGH_SHARE * len(period), _FEWEST_TEXTS, _ENOUGH_TEXTS)
    return content_words(period).filter(pl.col("texts") >= enough)["word"].sort().to_list()


def _pmi(period: Period, words: list[str], anchors: list[str]) -> Affinities:
    """Counted in texts. Minus infinity for a pair that never meets."""
    from sklearn.feature_extraction.text import CountVectorizer

    vocabulary = list(dict.fromkeys([*words, *anchors]))
    counter = CountVectorizer(analyzer=str.split, binary=True, vocabulary=vocabulary)
    has = counter.fit_transform(period.spaced).tocsc()
    pivots = has[:, : len(words)]
    others = has[:, [counter.vocabulary_[anchor] for anchor in anchors]]
    expected = np.outer(pivots.sum(axis=0), others.sum(axis=0)) / len(period)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log((pivots.T @ others).toarray() / expected))


def _nearest(words: list[str], anchors: list[str], affinities: Affinities) -> list[list[str]]:
    """A small vocabulary gets shorter lists, or each would be all of it."""
    size = min(_CANDIDATES, max(_ANCHORS, len(anchors) // 10))
    lists = []
    for word, row in zip(words, affinities, strict=True):
        best = np.argsort(-row, kind="stable")[: size + 1]
        met = (anchors[place] for place in best if np.isfinite(row[place]))
        lists.append([anchor for anchor in met if anchor != word][:size])
    return lists
