"""The votes of earlier posts that are similar to a query."""

import numpy as np

from tagdrift.methods.ranker.features.batch import NeighbourPool
from tagdrift.methods.ranker.features.feature import (
    FeatureColumn,
    Features,
    Transform,
    of_pair,
    of_post,
)
from tagdrift.methods.ranker.features.state import FeatureState
from tagdrift.methods.sparse import Floats

_SHARP, _BROAD = 0.03, 0.12  # temperatures


def vote_features(pool: NeighbourPool, similarity: Floats, top: int) -> Features:
    """Shares of the vote, and the similarity of a hashtag's posts whatever the others'."""
    sharp, best = pool.votes(similarity, _SHARP)
    broad, _ = pool.votes(similarity, _BROAD)
    return {
        "votes": of_pair(broad, top),
        "closest_votes": of_pair(sharp),
        "likeness": FeatureColumn(
            lambda post, hashtag: best[post] + _SHARP * np.log(sharp[post, hashtag] + 1e-30)
        ),
        "best": of_post(best),
    }


def meaning(_: FeatureState) -> Transform:
    """Posts with a close vector have the hashtag."""
    return lambda batch: vote_features(batch.nearest, batch.nearest.meaning, top=8)


def wording(_: FeatureState) -> Transform:
    """Posts with the same rare words have the hashtag."""
    return lambda batch: vote_features(batch.nearest, batch.nearest.wording, top=8)


def recent(_: FeatureState) -> Transform:
    """Recent posts that are close in both ways have the hashtag."""
    return lambda batch: vote_features(batch.nearest, batch.nearest.blend, top=25)
