"""Tang, Zhou and Bollegala's tuples: a pivot of both periods, and an anchor from each."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.errors import UsageError
from tagdrift.research.adaptation.options import Tuples
from tagdrift.research.change.sample import Encode, sample_usages
from tagdrift.research.periods import Period
from tagdrift.research.vocabulary import content_words, shared_words
from tagdrift.trends.distances import unit

_PIVOTS = _CANDIDATES = 100  # the authors' k
_ANCHORS = 5  # of each period, for a pivot
_USAGES = 10  # behind a word's contextual vector
_FEWEST_TEXTS, _ENOUGH_TEXTS, _ENOUGH_SHARE = 3, 100, 0.005  # for an anchor

Affinities = NDArray[np.floating]  # a row for each pivot, and a column for each anchor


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
    lists = []
    for period in periods:
        anchors = _anchors(period)
        lists.append(_nearest(words, anchors, _pmi(period, words, anchors)))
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
        lists.append(
            _nearest(words, its_own, cosines[-1][:, [place[anchor] for anchor in its_own]])
        )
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
    pivots, others = (
        has[:, : len(words)],
        has[:, [counter.vocabulary_[anchor] for anchor in anchors]],
    )
    expected = np.outer(pivots.sum(axis=0), others.sum(axis=0)) / len(period)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log((pivots.T @ others).toarray() / expected))


def _nearest(words: list[str], anchors: list[str], affinities: Affinities) -> list[list[str]]:
    """A small vocabulary gets shorter lists, or each would be all of it."""
    size = min(_CANDIDATES, max(_ANCHORS, len(anchors) // 10))
    return [
        [
            anchors[place]
            for place in np.argsort(-row, kind="stable")[: size + 1]
            if anchors[place] != word and np.isfinite(row[place])
        ][:size]
        for word, row in zip(words, affinities, strict=True)
    ]
