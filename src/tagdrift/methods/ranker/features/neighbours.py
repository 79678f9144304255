"""What similar posts have used."""

import numpy as np

from tagdrift.methods.ranker.compiled import Floats, floats
from tagdrift.methods.ranker.features.batch import QueryBatch, Voters
from tagdrift.methods.ranker.features.group import Evidence, Features, Pairs
from tagdrift.methods.ranker.features.tables import tally
from tagdrift.methods.ranker.features.texts import YEAR
from tagdrift.methods.ranker.state.vectors import FAR

_TEMPERATURE = np.float32(0.12)  # the closest posts' votes are taken at a quarter of it
_WORDING_WEIGHT = 0.7


def votes(
    batch: QueryBatch, voters: Voters, similarity: Floats, top: int, is_own: bool = False
) -> Evidence:
    """Shares of the vote, and the similarity of the closest voter."""
    influence = np.float32(1) if is_own else batch.state.influence[voters.posts]
    # Or a copy of the text would outvote all else, however little its author may weigh.
    similarity = np.where(voters.posts < 0, np.float32(FAR), similarity + 0.05 * np.log(influence))
    best = similarity.max(axis=1)
    broad = np.exp(np.maximum(similarity - best[:, None], -2) / _TEMPERATURE) * (voters.posts >= 0)
    sharp = np.square(np.square(broad))
    shares = [
        weights / ((weights * influence).sum(axis=1)[:, None] + 1e-30) for weights in (broad, sharp)
    ]

    table = tally(batch.state.uses, voters.posts, shares, is_bounded=not is_own)

    def describe(pairs: Pairs) -> Features:
        broad, sharp = pairs.values(table)
        return {"votes": broad, "closest_votes": sharp, "best": best[pairs.queries]}

    return Evidence([table.leaders(top)], describe)


def blend(batch: QueryBatch, voters: Voters) -> Floats:
    """Similar in both ways, and from about the post's time, in this year or an earlier one."""
    ages = np.abs(floats(batch.days[:, None] - batch.state.days[voters.posts]))
    off_season = np.abs(ages - np.float32(YEAR) * np.rint(ages / np.float32(YEAR)))
    return floats(_alike(voters) - 0.06 * np.log1p(np.minimum(ages, 3 + off_season) / 3))


def meaning(batch: QueryBatch) -> Evidence:
    """Posts with a close vector have the hashtag."""
    return votes(batch, batch.near, batch.near.meaning, top=6)


def wording(batch: QueryBatch) -> Evidence:
    """Posts with the same rare words have the hashtag."""
    return votes(batch, batch.near, batch.near.wording, top=6)


def recent(batch: QueryBatch) -> Evidence:
    """Posts of these weeks that are close in both ways have the hashtag."""
    return votes(batch, batch.near, blend(batch, batch.near), top=25)


def latest(batch: QueryBatch) -> Evidence:
    """Posts of the last hours that are close in both ways have the hashtag."""
    near = batch.near
    return votes(batch, near, _alike(near) - 0.1 * np.log1p(8 * batch.ages(near.posts)), top=12)


def centre(batch: QueryBatch) -> Evidence:
    """The post is close to the centroid of the hashtag's posts, as of the start of the week."""
    centroids = batch.retrieved.centroids

    def describe(pairs: Pairs) -> Features:
        cosines = focus = np.zeros(len(pairs.queries), np.float32)
        if centroids:
            known = np.where(pairs.hashtags < len(centroids.focus), pairs.hashtags, np.int32(-1))
            found = centroids.vectors.cosines(
                centroids.whitened(batch.vectors), pairs.queries, known[:, None]
            )
            cosines, focus = found[:, 0] * (known >= 0), centroids.focus[known] * (known >= 0)
        return {"cosine": cosines, "behind": pairs.best(cosines) - cosines, "focus": focus}

    return Evidence([batch.retrieved.hashtags], describe)


def _alike(voters: Voters) -> Floats:
    return voters.meaning + _WORDING_WEIGHT * voters.wording
