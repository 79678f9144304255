"""Hashtags that a post spells out: known ones, and new ones made of its own words."""

from collections import Counter
from collections.abc import Container
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.feature import (
    FeatureColumn,
    Features,
    Transform,
    of_hashtag,
    of_pair,
)
from tagdrift.methods.ranker.features.state import NEW_HASHTAGS, FeatureState
from tagdrift.methods.ranker.features.terms import MIXER
from tagdrift.methods.sparse import Sparse, inverse, scaled_rows, table, with_values
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.posts.words import LONGEST_TEXT, MOST_WORDS, runs_of

_BITS, _LETTERS = 20, 4
_NAMES = 2  # of the new hashtags; the others are single words
_LENGTHS = range(2, 41)


def spelling(state: FeatureState) -> Transform:
    """The post has the hashtag's words or its letters."""
    names = state.names.extend_constant("", NEW_HASHTAGS)
    column_of = {name.replace("_", ""): column for column, name in enumerate(state.names)}
    letters = _character_ngrams(names)
    idf = np.log((1 + len(names)) / np.bincount(letters.indices)[letters.indices])
    weighted = with_values(letters, idf)
    by_ngram = scaled_rows(weighted, inverse(weighted.sum(axis=1))).T.tocsr()
    lengths = names.str.len_chars().to_numpy().astype(np.float32)

    def transform(batch: QueryBatch) -> Features:
        spelt = {
            (post, column_of[key]): max(rarities[first:end])
            for post, (words, rarities) in enumerate(batch.words)
            for key, first, end in runs_of(words)
            if key in column_of
        }
        posts, columns = np.array(list(spelt), dtype=np.intp).reshape(-1, 2).T
        phrases = table(posts, columns, list(spelt.values()), (batch.size, state.width))
        return {
            "phrase": of_pair(phrases, top=8),
            "letters": of_pair(_character_ngrams(batch.posts["text"]) @ by_ngram, top=8),
            "length": of_hashtag(lengths),
        }

    return transform


def _character_ngrams(texts: pl.Series) -> Sparse:
    """A one for each run of four letters in each text, ignoring case, accents and spaces."""
    plain = pl.first().str.head(LONGEST_TEXT).str.normalize("NFKD").str.to_lowercase()
    letters = texts.to_frame().select(plain.str.replace_all(r"[^\p{L}\p{N}]+", "")).to_series()
    codes = np.frombuffer("".join(letters.to_list()).encode("utf-32-le"), np.uint32)
    rows = np.arange(len(texts)).repeat(letters.str.len_chars().to_numpy())
    hashes = np.zeros(len(codes), np.uint64)
    for place in range(_LETTERS):
        hashes = (hashes + np.roll(codes, -place)) * MIXER
    starts = np.flatnonzero(rows[_LETTERS - 1 :] == rows[: 1 - _LETTERS])
    found = table(rows[starts], hashes[starts] >> (64 - _BITS), 1, (len(texts), 2**_BITS))
    found.data[:] = 1
    return found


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
    by_case = groupby(places, lambda at: words[at][0].isupper())
    runs = [list(run) for is_name, run in by_case if is_name]
    names = best([(run[0], run[-1] + 1) for run in runs if 1 < len(run) <= MOST_WORDS], _NAMES)
    rarest = sorted(places, key=rarities.__getitem__, reverse=True)[: 2 * NEW_HASHTAGS]
    single_words = best([(at, at + 1) for at in rarest], NEW_HASHTAGS - len(names))
    return list(dict(names + single_words).items())


def _is_valid(key: str) -> bool:
    has_letter = any(map(str.isalpha, key))
    return has_letter and len(key) in _LENGTHS and key[0].isalnum() and "_" not in key
