"""Whether the post spells a hashtag out."""

import numpy as np
import polars as pl

from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.feature import Features, Transform, of_hashtag, of_pair
from tagdrift.methods.ranker.features.state import NEW_HASHTAGS, FeatureState
from tagdrift.methods.ranker.features.terms import MIXER
from tagdrift.methods.sparse import Sparse, inverse, scaled_rows, table, with_values
from tagdrift.posts.words import LONGEST_TEXT, runs_of

_BITS, _LETTERS = 20, 4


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
