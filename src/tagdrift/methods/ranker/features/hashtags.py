"""What is known of a hashtag, whatever the post says."""

import numpy as np

from tagdrift.methods.ranker.features.batch import Batch
from tagdrift.methods.ranker.features.feature import Reader, Signal, Signals, of_hashtag, of_post
from tagdrift.methods.ranker.features.state import Past
from tagdrift.methods.ranker.features.tables import inverse, row_of_cells

_NOMINATED = 6
_LONGEST_GAP = 7  # days; a ranker has learnt from no longer one


def popularity(past: Past) -> Reader:
    """It is much used, by many, or of late."""
    hashtag, ages = past.uses.indices, past.ages[row_of_cells(past.uses)]
    count = np.bincount(hashtag, minlength=past.width).astype(np.float32)
    each = inverse(count)
    faded = {days: past.faded(days) for days in (1, 4, 20)}
    shares = {days: each @ past.uses / each.sum() for days, each in faded.items()}
    newest, oldest = np.full(past.width, np.inf, np.float32), np.zeros(past.width, np.float32)
    np.minimum.at(newest, hashtag, ages)
    np.maximum.at(oldest, hashtag, ages)
    mean_age = np.bincount(hashtag, ages, past.width) * each
    authors = np.bincount(past.used_by_authors.indices, minlength=past.width)
    known = {
        "posts": count,
        **{f"share_{days}d": share for days, share in shares.items()},
        "rise": (shares[1] + 1e-5) / (shares[4] + 1e-5),
        "trend": (shares[4] + 1e-5) / (shares[20] + 1e-5),
        "days_since_last": newest,
        "days_since_first": oldest,
        "spread": np.sqrt((np.bincount(hashtag, ages**2, past.width) * each - mean_age**2).clip(0)),
        "authors": authors,
        "authors_per_post": authors * each,
        "hashtags_per_post": np.diff(past.uses.indptr) @ past.uses * each,
    }
    leading = np.argsort(-shares[4], kind="stable")[: min(_NOMINATED, len(past.names))]

    def read(batch: Batch) -> Signals:
        nominees = np.arange(batch.size).repeat(len(leading)), np.tile(leading, batch.size)
        signals = {name: of_hashtag(values) for name, values in known.items()}
        return signals | {
            "share_4d": Signal(signals["share_4d"].at, nominees),
            "gap": of_post((batch.days - past.now).clip(0, _LONGEST_GAP)),
        }

    return read
