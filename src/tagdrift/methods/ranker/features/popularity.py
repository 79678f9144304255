"""How much a hashtag is used, whatever the post says: now, and at this time of earlier years."""

from functools import partial

import numpy as np

from tagdrift.methods.ranker.compiled import Days, Floats, Places, floats, places
from tagdrift.methods.ranker.features.group import Evidence, Features, Pairs
from tagdrift.methods.ranker.features.tables import tally
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.state.feature_state import Total, phases
from tagdrift.methods.ranker.state.uses import HALF_LIVES, decay

_SAMPLE = np.arange(256, dtype=np.int32)
_SAME_DAYS, _SAME_WEEKS = 2, 10  # days either way; the first takes in the same weekday
_NEVER = 9_999  # days


def popularity(batch: TextBatch) -> Evidence:
    """The hashtag is used often, by many authors, lately, or at this hour and weekday."""
    last_posts = (batch.cutoffs[:, None] - 1 - _SAMPLE[:64]).clip(-1)
    samples = last_posts, spread(_week_ago(batch), batch.cutoffs)
    return Evidence([_leaders(batch, posts, 5) for posts in samples], partial(popularity_of, batch))


def popularity_of(batch: TextBatch, pairs: Pairs) -> Features:
    state, cutoffs = batch.state, batch.cutoffs
    per_post = floats(1 / (cutoffs - _week_ago(batch)))
    stale = [floats(batch.days - state.days[(cutoffs - back).clip(0)]).clip(0) for back in (1, 30)]
    totals, query, uses = pairs.totals, pairs.queries, pairs.uses

    def days_since(use: Places) -> Floats:
        days = batch.now[query] - state.clock[state.uses.posts[use]]
        return floats(np.where(use < 0, _NEVER, days))

    idle = days_since(uses.last)
    lately = totals[: len(HALF_LIVES)] * decay(idle).T
    count = totals[Total.USES]
    alike = totals[Total.PHASES :] * phases(batch.days).T[:, query] / (count + 2)
    return {
        **{
            f"share_{days:g}d": row * per_post[query]
            for days, row in zip(HALF_LIVES, lately, strict=True)
        },
        "lead": pairs.relative(lately[1]),
        "surge": (lately[0] + 0.01) / (lately[1] + 0.1),
        "rise": (lately[1] + 0.01) / (lately[2] + 0.1),
        "trend": (lately[2] + 0.01) / (lately[3] + 0.1),
        "drift": (lately[3] + 0.01) / (lately[4] + 0.1),
        "uses": count,
        "days_since_last": idle,
        "days_since_first": days_since(uses.first),
        "authors": totals[Total.AUTHORS],
        "authors_per_use": totals[Total.AUTHORS] / (count + 1e-6),
        "hashtags_per_post": totals[Total.COMPANY] / (count + 1e-6),
        "inside": (totals[Total.INSIDE] + 0.5) / (count + 1),
        "weekday": alike[0] + alike[2],
        "hour": alike[1] + alike[3],
        "gap": stale[0][query],
        "lag": stale[1][query],
    }


def season(batch: TextBatch) -> Evidence:
    """The hashtag was used around this day in earlier years."""
    anniversaries = batch.anniversaries()

    def around(days: Days, reach: float) -> tuple[Places, Places]:
        return batch.posts_before(days - reach), batch.posts_before(days + reach)

    def describe(pairs: Pairs) -> Features:
        uses, features = batch.state.uses, {}
        for reach in (_SAME_DAYS, _SAME_WEEKS):
            used, posts = np.zeros(len(pairs.queries), np.float32), np.zeros(batch.size, np.float32)
            for days in anniversaries:
                first, end = around(days, reach)
                early, late = (
                    uses.before(pairs.uses, edge[pairs.queries]).last for edge in (first, end)
                )
                counts = uses.totals[:, Total.USES]
                used += counts[late] * (late >= 0) - counts[early] * (early >= 0)
                posts += end - first
            features[f"share_{reach:g}d"] = used / (posts[pairs.queries] + 20)
            features[f"focus_{reach:g}d"] = used / (pairs.totals[Total.USES] + 1)
        return features | {"is_known": (posts > 0)[pairs.queries]}

    return Evidence(
        [_leaders(batch, spread(*around(days, _SAME_DAYS)), 5) for days in anniversaries], describe
    )


def _week_ago(batch: TextBatch) -> Places:
    """Or thirty posts back, if that is further."""
    week_ago = np.searchsorted(batch.state.clock, batch.now - 7)
    return places(np.minimum(week_ago, (batch.cutoffs - 30).clip(0)))


def spread(firsts: Places, ends: Places) -> Places:
    """For each query, posts at even steps between two positions."""
    steps = -((firsts - ends) // len(_SAMPLE)).clip(max=-1)
    posts = ends[:, None] - 1 - _SAMPLE * steps[:, None]
    return np.where(posts < firsts[:, None], np.int32(-1), posts)


def _leaders(batch: TextBatch, posts: Places, count: int) -> Places:
    return tally(batch.state.uses, posts, [np.ones(posts.shape, np.float32)]).leaders(count)
