"""What the author, or those who write alike, have used. An unknown author has used nothing."""

import numpy as np

from tagdrift.methods.ranker.compiled import floats
from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.group import Evidence, Features, Pairs
from tagdrift.methods.ranker.features.neighbours import blend, votes
from tagdrift.methods.ranker.features.tables import tally
from tagdrift.methods.ranker.state.authors import UNKNOWN
from tagdrift.methods.ranker.state.feature_state import Total
from tagdrift.methods.ranker.state.vectors import FAR, highest

_HALF_LIVES = 0.3, 3, 14, 90
_HABIT_POSTS = 192
_LIKELY, _THEIR_POSTS = 12, 16


def own_posts(batch: QueryBatch) -> Evidence:
    """The author's own similar posts have the hashtag."""
    return votes(batch, batch.own, blend(batch, batch.own), top=12, is_own=True)


def habits(batch: QueryBatch) -> Evidence:
    """The author uses the hashtag."""
    posts = batch.own_posts.padded(_HABIT_POSTS)
    ages, is_post = batch.ages(posts), posts >= 0
    weights = [np.exp2(-np.minimum(ages / days, 40)) * is_post for days in _HALF_LIVES]
    table = tally(batch.state.uses, posts, [*weights, floats(is_post)], is_bounded=False)
    posted = [weight.sum(axis=1) for weight in weights]
    variety = (table.hashtags >= 0).sum(axis=1) / is_post.sum(axis=1).clip(1)

    def describe(pairs: Pairs) -> Features:
        *used, ever = pairs.values(table)
        return {
            **{f"uses_{days}d": uses for days, uses in zip(_HALF_LIVES, used, strict=True)},
            "share_14d": used[2] / (posted[2] + 0.5)[pairs.queries],
            "share_90d": used[3] / (posted[3] + 0.5)[pairs.queries],
            "owns": ever / (pairs.totals[Total.USES] + 0.01),
            "posts": posted[3][pairs.queries],
            "variety": variety[pairs.queries],
        }

    return Evidence([table.leaders(4, by=1), table.leaders(6, by=3)], describe)


def likely_author(batch: QueryBatch) -> Evidence:
    """The authors of the most similar posts use the hashtag."""
    near, authors = batch.near, batch.state.authors
    similarity = near.meaning / 2 + near.wording + 0.05 * np.log(batch.state.influence[near.posts])
    closest = highest(np.where(near.posts < 0, np.float32(FAR), similarity), _LIKELY)
    weights = np.exp(np.take_along_axis(similarity, closest, 1) / 0.1) * (closest >= 0)
    weights /= _THEIR_POSTS * weights.sum(axis=1)[:, None] + 1e-30
    likely = np.where(
        closest < 0, UNKNOWN, authors.of_posts[np.take_along_axis(near.posts, closest, 1)]
    )
    theirs = authors.posts_of(likely.ravel()).before(batch.cutoffs.repeat(_LIKELY))
    posts = theirs.padded(_THEIR_POSTS).reshape(batch.size, -1)
    table = tally(batch.state.uses, posts, [weights.repeat(_THEIR_POSTS, axis=1)])

    def describe(pairs: Pairs) -> Features:
        (share,) = pairs.values(table)
        return {"share": share, "lead": pairs.relative(share)}

    return Evidence([table.leaders(6)], describe)
