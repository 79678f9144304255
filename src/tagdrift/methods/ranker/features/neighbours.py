"""The votes of earlier posts that are like this one."""

import numpy as np

from tagdrift.methods.ranker.features.batch import Pool
from tagdrift.methods.ranker.features.feature import Reader, Signal, Signals, of_pair, of_post
from tagdrift.methods.ranker.features.state import Past
from tagdrift.methods.ranker.features.tables import Floats

_SHARP, _BROAD = 0.03, 0.12  # temperatures


def voting(pool: Pool, likeness: Floats, nominates: int) -> Signals:
    """Shares of the vote, and how alike a hashtag's posts are whatever their rivals."""
    sharp, best = pool.votes(likeness, _SHARP)
    broad, _ = pool.votes(likeness, _BROAD)
    return {
        "votes": of_pair(broad, nominates),
        "closest_votes": of_pair(sharp),
        "likeness": Signal(
            lambda post, tag: best[post] + _SHARP * np.log(sharp[post, tag] + 1e-30)
        ),
        "best": of_post(best),
    }


def meaning(_: Past) -> Reader:
    """Posts with a close vector have it."""
    return lambda batch: voting(batch.nearest, batch.nearest.meaning, nominates=8)


def wording(_: Past) -> Reader:
    """Posts with the same rare words have it."""
    return lambda batch: voting(batch.nearest, batch.nearest.wording, nominates=8)


def recent(_: Past) -> Reader:
    """Recent posts that are close in both ways have it."""
    return lambda batch: voting(batch.nearest, batch.nearest.blend, nominates=25)
