"""What is known of a hashtag, whatever the post says."""

import numpy as np

from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.feature import (
    FeatureColumn,
    Features,
    Transform,
    of_hashtag,
    of_post,
)
from tagdrift.methods.ranker.features.state import FeatureState
from tagdrift.methods.sparse import inverse, row_of_cells

_CANDIDATES = 6
_LONGEST_GAP = 7  # days; the longest in any training example


def popularity(state: FeatureState) -> Transform:
    """The hashtag is used often, by many authors, or recently."""
    hashtag, ages = state.uses.indices, state.ages[row_of_cells(state.uses)]
    count = np.bincount(hashtag, minlength=state.width).astype(np.float32)
    per_use = inverse(count)
    decay = {days: state.decay(days) for days in (1, 4, 20)}
    shares = {days: weights @ state.uses / weights.sum() for days, weights in decay.items()}
    newest, oldest = np.full(state.width, np.inf, np.float32), np.zeros(state.width, np.float32)
    np.minimum.at(newest, hashtag, ages)
    np.maximum.at(oldest, hashtag, ages)
    mean_age = np.bincount(hashtag, ages, state.width) * per_use
    mean_square_age = np.bincount(hashtag, ages**2, state.width) * per_use
    authors = np.bincount(state.used_by_authors.indices, minlength=state.width)
    known = {
        "posts": count,
        **{f"share_{days}d": share for days, share in shares.items()},
        "rise": (shares[1] + 1e-5) / (shares[4] + 1e-5),
        "trend": (shares[4] + 1e-5) / (shares[20] + 1e-5),
        "days_since_last": newest,
        "days_since_first": oldest,
        "spread": np.sqrt((mean_square_age - mean_age**2).clip(0)),
        "authors": authors,
        "authors_per_post": authors * per_use,
        "hashtags_per_post": np.diff(state.uses.indptr) @ state.uses * per_use,
    }
    leading = np.argsort(-shares[4], kind="stable")[: min(_CANDIDATES, len(state.names))]

    def transform(batch: QueryBatch) -> Features:
        candidates = np.arange(batch.size).repeat(len(leading)), np.tile(leading, batch.size)
        features = {name: of_hashtag(values) for name, values in known.items()}
        return features | {
            "share_4d": FeatureColumn(features["share_4d"].at, candidates),
            "gap": of_post((batch.days - state.now).clip(0, _LONGEST_GAP)),
        }

    return transform
