"""The hashtags that go with those that a post already has."""

from collections.abc import Iterator, Sequence

import numpy as np

from tagdrift.methods.offers.offer import Offer, uses_of
from tagdrift.methods.ranker.compiled import floats, places
from tagdrift.methods.ranker.features.tables import tally
from tagdrift.methods.ranker.features.texts import TextBatch

_USES, _COMPANIONS = 128, 8
_DOUBT = 2  # posts, which are taken to have had no companion
_LEAST = 0.025


def companions(batch: TextBatch, present: Sequence[Offer]) -> Iterator[Offer]:
    """Each scores the share of a present hashtag's newest posts that have it too."""
    if not present:
        return
    state, uses = batch.state, uses_of(batch, present).padded(_USES)
    posts = places(np.where(uses < 0, -1, state.uses.posts[uses]))
    weight = (state.uses.weights[uses] * (uses >= 0)).sum(axis=1, keepdims=True)
    table = tally(state.uses, posts, [floats(np.broadcast_to(1 / (weight + _DOUBT), posts.shape))])
    for given, hashtags, shares in zip(present, table.hashtags, table.values[..., 0], strict=True):
        for at in np.argsort(-shares, kind="stable")[: 1 + _COMPANIONS]:
            if shares[at] >= _LEAST and (number := int(hashtags[at])) != given.number:
                name, share = state.hashtags.names[number], float(shares[at])
                yield Offer(
                    given.query, name, share, number, goes_with=given.goes_with, company=share
                )
