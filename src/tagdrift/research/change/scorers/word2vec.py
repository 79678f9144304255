"""Static vectors: a skip-gram model for each period, and a map from one space to the other."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.errors import UsageError
from tagdrift.research.change.sample import Scorer, TextSample
from tagdrift.research.periods import Period, forms_of, words_of
from tagdrift.trends.distances import Statistics, Vectors, cosine_distance, unit
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.ranking import Scores, random_keys

DIMENSIONS, WINDOW = 100, 5
NEGATIVES = 10  # for each usage, in Bernoulli embeddings
MOST_TEXTS = 300_000  # in one model, besides those that a method cannot do without
_FEWEST_EPOCHS, _MOST_EPOCHS, _TEXTS_TO_SEE = 5, 50, 50_000  # few texts take more epochs

Align = Callable[[Vectors, Vectors], Vectors]  # the matrix that takes the first rows to the second

_FEWEST_ANCHORS = 20
_ANCHORS_PER_DIMENSION = 5  # with fewer, a map fits them whatever they mean
_WORDS_ALIKE = 100  # in frequency: their scores under shuffling tell one word's spread


def train(spaced: pl.Series, dimensions: int, seed: int, **kind: float) -> Any:
    """At one budget for every method that needs one."""
    from gensim.models import Word2Vec

    words: dict[str, str] = {}  # one copy of each
    sentences = [[words.setdefault(word, word) for word in text.split()] for text in spaced]
    epochs = min(max(_TEXTS_TO_SEE // len(spaced), _FEWEST_EPOCHS), _MOST_EPOCHS)
    sizes = {"vector_size": dimensions, "window": WINDOW, "epochs": epochs}
    # More threads for one model would make it differ from run to run.
    return Word2Vec(sentences, workers=1, seed=seed, **sizes, **kind)


def procrustes(source: Vectors, target: Vectors) -> Vectors:
    left, _, right = np.linalg.svd(source.T @ target)
    return left @ right  # type: ignore[no-any-return]


def cca(source: Vectors, target: Vectors) -> Vectors:
    """Into the space in which both correlate most, and from there into the target's."""
    bases = [np.linalg.svd(vectors, full_matrices=False)[0] for vectors in (source, target)]
    left, _, right = np.linalg.svd(bases[0].T @ bases[1])
    there = np.linalg.pinv(source) @ bases[0] @ left
    back = np.linalg.pinv(np.linalg.pinv(target) @ bases[1] @ right.T)
    return there @ back  # type: ignore[no-any-return]


@dataclass(frozen=True)
class AlignedWord2Vec(Scorer):
    """A shuffle costs two more models, so there are two shuffles and all words share them."""

    align: Align

    def model(self, options: ChangeOptions) -> str:
        return "word2vec"

    def __call__(self, sample: TextSample) -> Scores:
        targets = _targets(sample)
        true_pair = [_corpus(period, sample) for period in sample.periods]
        corpora = list(_with_shuffles(true_pair, sample))
        shared = _shared(corpora, sample.options.fewest_usages)
        others = sorted(shared.difference(targets))
        anchors = others if 2 * len(others) > len(shared) else sorted(shared)
        if len(anchors) < _FEWEST_ANCHORS:
            raise UsageError(
                f"The periods share {len(anchors)} words, too few to align two spaces by.",
                "Give more text, or take a method on contextual vectors.",
            )
        dimensions = min(DIMENSIONS, len(anchors) // _ANCHORS_PER_DIMENSION)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            spaces = list(pool.map(partial(_space, dimensions, sample.options.seed), corpora))
        pairs = (spaces[at : at + 2] for at in (0, 2, 4))
        distances = np.array([self._distances(pair, anchors, targets) for pair in pairs])
        true, chance = distances[0, len(anchors) :], distances[1:, len(anchors) :]
        counts = [_fewer(spaces[:2], word) for word in [*anchors, *targets]]
        p_values = _p_values(np.log(distances + 1e-9), np.array(counts))[len(anchors) :]
        is_unseen = np.array(counts[len(anchors) :]) == 0  # each use lay within another phrase
        true[is_unseen], p_values[is_unseen] = np.nan, 1
        return Scores(true - chance.mean(axis=0) * sample.options.less_chance, p_values)

    def _distances(self, spaces: list[Any], anchors: list[str], words: list[str]) -> Statistics:
        """Of the anchors, then of the words, which as a rule have no say in the map."""
        source, target = (_centred(space, [*anchors, *words]) for space in spaces)
        size = len(anchors)
        return cosine_distance(source @ self.align(source[:size], target[:size]), target)


def _targets(sample: TextSample) -> list[str]:
    """Each word's token: as it is given if the texts have that, or else without its tag."""
    known = set(sample.periods[0].vocabulary["word"])
    forms = forms_of(list(sample.rows)).group_by("word", maintain_order=True).all()["form"]
    tokens = ([_joined(form) for form in spellings] for spellings in forms)
    return [spellings[0] if spellings[0] in known else spellings[-1] for spellings in tokens]


def _joined(form: str) -> str:
    return "_".join(form.split())


def _corpus(period: Period, sample: TextSample) -> pl.Series:
    """A phrase of the sample becomes one token."""
    phrases = [form for form in forms_of(list(sample.rows))["form"] if len(form.split()) > 1]
    texts = period.texts["text"]
    order = random_keys(texts.to_list(), sample.options.seed).rank("ordinal")
    is_sampled = texts.is_in(sample.usages["text"].implode())
    kept = period.spaced.filter((order <= MOST_TEXTS) | is_sampled)
    joined = [f" {_joined(form)} " for form in phrases]
    return kept.str.replace_many(phrases, joined) if phrases else kept


def _with_shuffles(corpora: list[pl.Series], sample: TextSample) -> Iterator[pl.Series]:
    """The true pair, then two pairs of the same sizes. Texts come in a random order."""
    random, size = np.random.default_rng(sample.options.seed), len(corpora[0])
    yield from (texts[random.permutation(len(texts))] for texts in corpora)
    both = pl.concat(corpora)
    for _ in range(2):
        mixed = both[random.permutation(len(both))]
        yield from (mixed[:size], mixed[size:])


def _space(dimensions: int, seed: int, texts: pl.Series) -> Any:
    return train(texts, dimensions, seed, sg=1, min_count=1).wv


def _centred(space: Any, words: list[str]) -> Vectors:
    units = unit(np.array([space[word] if word in space else space[0] * 0 for word in words]))
    return units - units.mean(axis=0)  # type: ignore[no-any-return]


def _fewer(spaces: list[Any], word: str) -> int:
    return min(space.get_vecattr(word, "count") if word in space else 0 for space in spaces)


def _shared(corpora: list[pl.Series], fewest: int) -> set[str]:
    counts = (words_of(texts).explode().value_counts() for texts in corpora)
    frequent = (set(counted.filter(pl.col("count") >= fewest)[:, 0]) for counted in counts)
    return set.intersection(*frequent)


def _p_values(logs: NDArray[np.float64], counts: NDArray[np.int_]) -> Statistics:
    """A word's excess over its shuffles, among the gaps between every word's two shuffles."""
    from scipy.ndimage import uniform_filter1d

    excess = logs[0] - logs[1:].mean(axis=0)
    gaps = (logs[1] - logs[2]) * np.sqrt(3 / 4)  # which spreads them as widely as an excess
    order, spread = counts.argsort(), np.empty_like(gaps)
    spread[order] = np.sqrt(uniform_filter1d(gaps[order] ** 2, _WORDS_ALIKE)).clip(min=1e-9)
    by_chance = np.sort(np.concatenate([gaps / spread, -gaps / spread]))
    higher = len(by_chance) - by_chance.searchsorted(excess / spread)
    return (1 + higher) / (1 + len(by_chance))  # type: ignore[no-any-return]
