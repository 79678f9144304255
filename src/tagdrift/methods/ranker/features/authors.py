"""What the author has used before, and those like them. An unknown author has used nothing."""

import numpy as np

from tagdrift.methods.ranker.features.batch import Batch
from tagdrift.methods.ranker.features.feature import Reader, Signal, Signals, of_pair, of_post
from tagdrift.methods.ranker.features.neighbours import voting
from tagdrift.methods.ranker.features.state import NOBODY, Past
from tagdrift.methods.ranker.features.tables import inverse, scaled_rows, unit_rows, with_values
from tagdrift.search.neighbours import MISSING

_OWN_POSTS = 100
_PEERS_AMONG = 2_000  # the authors with the most posts


def own_posts(past: Past) -> Reader:
    """The author's own posts that are like this one have it."""
    starts, posts = past.by_author.indptr, np.append(past.by_author.indices, MISSING)
    firsts, ends = starts[:-1], starts[1:]

    def read(batch: Batch) -> Signals:
        places = ends[batch.authors, None] - np.arange(1, _OWN_POSTS + 1)
        own = batch.pool(posts[np.where(places < firsts[batch.authors, None], -1, places)])
        return voting(own, own.blend, nominates=15)

    return read


def habits(past: Past) -> Reader:
    """The author uses it."""
    faded = {days: past.faded(days) for days in (3, 14, 60)}
    everyone = inverse(faded[60] @ past.uses)

    def read(batch: Batch) -> Signals:
        authors, rows = np.unique(batch.authors, return_inverse=True)
        written = past.by_author[authors]
        weighted = {
            days: with_values(written, each[written.indices]) for days, each in faded.items()
        }
        own = {days: (each @ past.uses)[rows] for days, each in weighted.items()}
        posted = {days: each.sum(axis=1)[rows] for days, each in weighted.items()}
        share = {days: scaled_rows(own[days], inverse(posted[days] + 0.5)) for days in (14, 60)}
        return {
            "uses_3d": of_pair(own[3], nominates=4),
            "uses_14d": of_pair(own[14]),
            "uses_60d": of_pair(own[60], nominates=6),
            "share_14d": of_pair(share[14]),
            "share_60d": of_pair(share[60]),
            "owns": Signal(lambda post, tag: own[60][post, tag] * everyone[tag]),
            "posts": of_post(posted[60]),
            "variety": of_post(np.diff(own[60].indptr) / np.diff(written.indptr)[rows].clip(1)),
        }

    return read


def peers(past: Past) -> Reader:
    """Authors who use the same hashtags as this one use it."""
    used = past.used_by_authors
    rarity = np.log(used.shape[0] / np.bincount(used.indices, minlength=1)[used.indices])
    tastes = unit_rows(with_values(used, np.log1p(used.data) * rarity))
    busiest = np.argsort(-np.diff(past.by_author.indptr), kind="stable")[:_PEERS_AMONG]
    place_of = np.full(used.shape[0], len(busiest))
    place_of[busiest] = np.arange(len(busiest))
    their_tastes = tastes[busiest].T.tocsr()
    written = past.by_author[busiest]
    lately = with_values(written, past.faded(10)[written.indices]) @ past.uses
    lately = with_values(lately, np.log1p(lately.data))
    by_hashtag = lately.T.tocsr()
    overall = lately.sum(axis=0) / len(busiest)

    def read(batch: Batch) -> Signals:
        alike = np.pad((tastes[batch.authors] @ their_tastes).toarray(), ((0, 0), (0, 1)))
        pool = batch.nearest
        own = place_of[batch.authors]
        is_own = past.authors[pool.posts] == batch.authors[:, None]
        alike[np.arange(batch.size), own] = 0
        relative = alike * inverse(alike.max(axis=1))[:, None]
        favour = np.take_along_axis(relative, place_of[past.authors[pool.posts]], axis=1)
        favoured = pool.blend + 0.15 * favour + 0.25 * is_own
        favoured[batch.authors == NOBODY] = -np.inf
        weights = relative[:, :-1] ** 2
        weights *= inverse(weights.sum(axis=1))[:, None]
        use = by_hashtag @ weights.T
        return {
            **voting(pool, favoured, nominates=15),
            "use": Signal(lambda post, tag: use[tag, post]),
            "lean": Signal(lambda post, tag: use[tag, post] / (overall[tag] + 1e-9)),
        }

    return read
