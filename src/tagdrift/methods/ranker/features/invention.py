"""Hashtags that nobody has used, made of a post's own words."""

from collections import Counter
from collections.abc import Container
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tagdrift.methods.ranker.features.batch import Batch
from tagdrift.methods.ranker.features.feature import Reader, Signal, Signals
from tagdrift.methods.ranker.features.state import INVENTED, Past
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.posts.words import MOST_WORDS

_NAMES = 2  # of the invented hashtags; the others are single words
_LENGTHS = range(2, 41)


class Traits(NamedTuple):
    promise: float
    rarity: float
    words: int
    is_capitalised: bool
    repeats: int
    position: float
    length: int


def invented(past: Past) -> Reader:
    """It is new, and made of the post's rarest words or of the names in it."""
    known, first_column = set(past.names), len(past.names)

    def read(batch: Batch) -> Signals:
        traits = np.zeros((len(Traits._fields), batch.size, 1 + INVENTED), np.float32)
        for post, (words, rarities) in enumerate(batch.words):
            for place, (key, each) in enumerate(_inventions(words, rarities, known)):
                batch.invented[post, first_column + place] = key
                traits[:, post, 1 + place] = each
        posts, columns = np.array(list(batch.invented), dtype=np.intp).reshape(-1, 2).T

        def signal(values: np.ndarray) -> Signal:
            return Signal(
                lambda post, tag: values[post, (tag - first_column + 1).clip(0)], (posts, columns)
            )

        return dict(zip(Traits._fields, map(signal, traits), strict=True))

    return read


def _inventions(
    words: list[str], rarities: list[float], known: Container[str]
) -> list[tuple[str, Traits]]:
    counts = Counter(map(str.casefold, words))

    def describe(first: int, end: int) -> tuple[str, Traits]:
        key = hashtag_key("".join(words[first:end]))
        rarity, is_capitalised = max(rarities[first:end]), words[first][0].isupper()
        promise = rarity + 0.2 * (is_capitalised and first > 0) + 0.2 * (counts[key] > 1)
        position = first / len(words)
        return key, Traits(
            promise, rarity, end - first, is_capitalised, counts[key], position, len(key)
        )

    def best(spans: list[tuple[int, int]], count: int) -> list[tuple[str, Traits]]:
        found = dict(describe(*span) for span in spans)
        new = [(key, each) for key, each in found.items() if key not in known and _can_be(key)]
        return sorted(new, key=lambda item: -item[1].promise)[:count]

    places = range(len(words))
    runs = [
        list(run) for is_name, run in groupby(places, lambda at: words[at][0].isupper()) if is_name
    ]
    names = best([(run[0], run[-1] + 1) for run in runs if 1 < len(run) <= MOST_WORDS], _NAMES)
    rarest = sorted(places, key=rarities.__getitem__, reverse=True)[: 2 * INVENTED]
    return list(dict(names + best([(at, at + 1) for at in rarest], INVENTED - len(names))).items())


def _can_be(key: str) -> bool:
    return (
        len(key) in _LENGTHS and key[0].isalnum() and "_" not in key and any(map(str.isalpha, key))
    )
