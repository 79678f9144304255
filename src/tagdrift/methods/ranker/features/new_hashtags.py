"""Hashtags that nobody has used, made of a post's own words."""

from collections import Counter
from collections.abc import Container
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.feature import FeatureColumn, Features, Transform
from tagdrift.methods.ranker.features.state import NEW_HASHTAGS, FeatureState
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.posts.words import MOST_WORDS

_NAMES = 2  # of the new hashtags; the others are single words
_LENGTHS = range(2, 41)


class NewHashtagFeatures(NamedTuple):
    """Stored models know these features by name."""

    promise: float
    rarity: float
    words: int
    is_capitalised: bool
    repeats: int
    position: float
    length: int


def invented(state: FeatureState) -> Transform:
    """The hashtag is new, and made of the post's rarest words or of the names in it."""
    known, first_column = set(state.names), len(state.names)
    names = NewHashtagFeatures._fields

    def transform(batch: QueryBatch) -> Features:
        table = np.zeros((len(names), batch.size, 1 + NEW_HASHTAGS), np.float32)
        for post, (words, rarities) in enumerate(batch.words):
            for place, (key, values) in enumerate(_new_hashtags(words, rarities, known)):
                batch.new_hashtags[post, first_column + place] = key
                table[:, post, 1 + place] = values
        posts, columns = np.array(list(batch.new_hashtags), dtype=np.intp).reshape(-1, 2).T

        def feature(values: np.ndarray) -> FeatureColumn:
            return FeatureColumn(
                lambda post, hashtag: values[post, (hashtag - first_column + 1).clip(0)],
                (posts, columns),
            )

        return dict(zip(names, map(feature, table), strict=True))

    return transform


def _new_hashtags(
    words: list[str], rarities: list[float], known: Container[str]
) -> list[tuple[str, NewHashtagFeatures]]:
    counts = Counter(map(str.casefold, words))

    def describe(first: int, end: int) -> tuple[str, NewHashtagFeatures]:
        key = hashtag_key("".join(words[first:end]))
        rarity, is_capitalised = max(rarities[first:end]), words[first][0].isupper()
        promise = rarity + 0.2 * (is_capitalised and first > 0) + 0.2 * (counts[key] > 1)
        position = first / len(words)
        return key, NewHashtagFeatures(
            promise, rarity, end - first, is_capitalised, counts[key], position, len(key)
        )

    def best(spans: list[tuple[int, int]], count: int) -> list[tuple[str, NewHashtagFeatures]]:
        found = dict(describe(*span) for span in spans)
        new = [(key, found[key]) for key in found if key not in known and _is_valid(key)]
        return sorted(new, key=lambda item: -item[1].promise)[:count]

    places = range(len(words))
    runs = [
        list(run) for is_name, run in groupby(places, lambda at: words[at][0].isupper()) if is_name
    ]
    names = best([(run[0], run[-1] + 1) for run in runs if 1 < len(run) <= MOST_WORDS], _NAMES)
    rarest = sorted(places, key=rarities.__getitem__, reverse=True)[: 2 * NEW_HASHTAGS]
    single_words = best([(at, at + 1) for at in rarest], NEW_HASHTAGS - len(names))
    return list(dict(names + single_words).items())


def _is_valid(key: str) -> bool:
    return (
        len(key) in _LENGTHS and key[0].isalnum() and "_" not in key and any(map(str.isalpha, key))
    )
