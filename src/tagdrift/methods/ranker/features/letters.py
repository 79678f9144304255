"""Hashtags that share letters with a post, as #SourdoughSunday does with "sourdough"."""

import numpy as np

from tagdrift.methods.ranker.compiled import floats, starts_of
from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.group import Evidence, Features, Pairs
from tagdrift.methods.ranker.features.tables import HashtagTable, matches
from tagdrift.methods.ranker.state.tokens import Letters

_COMMON = 60  # letters that more hashtags have say little
_DESCRIBED, _PROPOSED = 48, 6


def letters(batch: QueryBatch) -> Evidence:
    """The post has many of the hashtag's runs of four letters."""
    hashtags, tokens = batch.state.hashtags, batch.tokens
    rows, grams = Letters(tokens.letters.codes, tokens.letters.starts[tokens.starts]).grams()
    having = hashtags.by_gram[grams].before(hashtags.count_before(batch.cutoffs)[rows])
    found, shares, _ = matches(
        having.newest(_COMMON * (having.counts <= _COMMON)),
        starts=starts_of(np.bincount(rows, minlength=batch.size)),
        weights=floats(1 / (1 + having.counts / _COMMON)),
        scales=hashtags.per_gram,
        count=_DESCRIBED,
        asked=np.empty((batch.size, 0), np.int32),
    )
    table = HashtagTable(found, floats(shares[:, :, None]))

    def describe(pairs: Pairs) -> Features:
        lengths = hashtags.lengths.take(pairs.hashtags, mode="clip") * (pairs.uses.counts > 0)
        return {"share": pairs.values(table)[0], "length": lengths}

    return Evidence([found[:, :_PROPOSED]], describe)
