"""What similar posts, the author and similar authors have used. An unknown author used nothing."""

import numpy as np

from tagdrift.methods.ranker.features.batch import NeighbourPool, QueryBatch
from tagdrift.methods.ranker.features.feature import (
    FeatureColumn,
    Features,
    Transform,
    of_pair,
    of_post,
)
from tagdrift.methods.ranker.features.state import UNKNOWN_AUTHOR, FeatureState
from tagdrift.methods.sparse import Floats, inverse, scaled_rows, unit_rows, with_values
from tagdrift.search.neighbours import MISSING

_SHARP, _BROAD = 0.03, 0.12  # temperatures
_OWN_POSTS = 100
_PEERS_AMONG = 2_000  # the authors with the most posts


def _vote_features(pool: NeighbourPool, similarity: Floats, top: int) -> Features:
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
    return lambda batch: _vote_features(batch.nearest, batch.nearest.meaning, top=8)


def wording(_: FeatureState) -> Transform:
    """Posts with the same rare words have the hashtag."""
    return lambda batch: _vote_features(batch.nearest, batch.nearest.wording, top=8)


def recent(_: FeatureState) -> Transform:
    """Recent posts that are close in both ways have the hashtag."""
    return lambda batch: _vote_features(batch.nearest, batch.nearest.blend, top=25)


def own_posts(state: FeatureState) -> Transform:
    """The author's own similar posts have the hashtag."""
    starts, posts = state.by_author.indptr, np.append(state.by_author.indices, MISSING)
    firsts, ends = starts[:-1], starts[1:]

    def transform(batch: QueryBatch) -> Features:
        places = ends[batch.authors, None] - np.arange(1, _OWN_POSTS + 1)
        own = batch.pool(posts[np.where(places < firsts[batch.authors, None], -1, places)])
        return _vote_features(own, own.blend, top=15)

    return transform


def habits(state: FeatureState) -> Transform:
    """The author uses the hashtag."""
    decay = {days: state.decay(days) for days in (3, 14, 60)}
    per_use = inverse(decay[60] @ state.uses)

    def transform(batch: QueryBatch) -> Features:
        authors, rows = np.unique(batch.authors, return_inverse=True)
        written = state.by_author[authors]
        weighted = {days: with_values(written, decay[days][written.indices]) for days in decay}
        own = {days: (posts @ state.uses)[rows] for days, posts in weighted.items()}
        posted = {days: posts.sum(axis=1)[rows] for days, posts in weighted.items()}
        share = {days: scaled_rows(own[days], inverse(posted[days] + 0.5)) for days in (14, 60)}
        return {
            "uses_3d": of_pair(own[3], top=4),
            "uses_14d": of_pair(own[14]),
            "uses_60d": of_pair(own[60], top=6),
            "share_14d": of_pair(share[14]),
            "share_60d": of_pair(share[60]),
            "owns": FeatureColumn(lambda post, hashtag: own[60][post, hashtag] * per_use[hashtag]),
            "posts": of_post(posted[60]),
            "variety": of_post(np.diff(own[60].indptr) / np.diff(written.indptr)[rows].clip(1)),
        }

    return transform


def peers(state: FeatureState) -> Transform:
    """Authors who use the same hashtags as this one use the hashtag."""
    used = state.used_by_authors
    rarity = np.log(used.shape[0] / np.bincount(used.indices, minlength=1)[used.indices])
    profiles = unit_rows(with_values(used, np.log1p(used.data) * rarity))
    busiest = np.argsort(-np.diff(state.by_author.indptr), kind="stable")[:_PEERS_AMONG]
    place_of = np.full(used.shape[0], len(busiest))
    place_of[busiest] = np.arange(len(busiest))
    peer_profiles = profiles[busiest].T.tocsr()
    written = state.by_author[busiest]
    recent_uses = with_values(written, state.decay(10)[written.indices]) @ state.uses
    recent_uses = with_values(recent_uses, np.log1p(recent_uses.data))
    by_hashtag = recent_uses.T.tocsr()
    overall = recent_uses.sum(axis=0) / len(busiest)

    def transform(batch: QueryBatch) -> Features:
        cosines = np.pad((profiles[batch.authors] @ peer_profiles).toarray(), ((0, 0), (0, 1)))
        pool = batch.nearest
        own = place_of[batch.authors]
        is_own = state.authors[pool.posts] == batch.authors[:, None]
        cosines[np.arange(batch.size), own] = 0
        relative = cosines * inverse(cosines.max(axis=1))[:, None]
        affinity = np.take_along_axis(relative, place_of[state.authors[pool.posts]], axis=1)
        similarity = pool.blend + 0.15 * affinity + 0.25 * is_own
        similarity[batch.authors == UNKNOWN_AUTHOR] = -np.inf
        weights = relative[:, :-1] ** 2
        weights *= inverse(weights.sum(axis=1))[:, None]
        use = by_hashtag @ weights.T
        return {
            **_vote_features(pool, similarity, top=15),
            "use": FeatureColumn(lambda post, hashtag: use[hashtag, post]),
            "lean": FeatureColumn(
                lambda post, hashtag: use[hashtag, post] / (overall[hashtag] + 1e-9)
            ),
        }

    return transform
