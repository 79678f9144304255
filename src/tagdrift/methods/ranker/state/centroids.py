"""Each hashtag's mean vector, in a space where what all posts vary in counts for less."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tagdrift.methods.ranker.compiled import Floats, Places, floats, kernel, places
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.methods.ranker.state.vectors import Codes, Quantised, highest

_USES = 64  # a hashtag's newest
_HALF_LIFE, _LONGEST_IDLE = 30, 120  # days
_WHITENED_FROM = 4_000  # posts


@dataclass(frozen=True)
class Centroids:
    mean: Floats
    whitening: Floats
    vectors: Quantised
    focus: Floats  # how alike a hashtag's posts are
    prior: Floats  # popular hashtags win ties

    @classmethod
    def of(cls, state: FeatureState, cutoff: int) -> Self:
        """Of the posts before that position, of which there is at least one."""
        sample = state.vectors.unit(np.arange(cutoff - 1, -1, -1 - cutoff // _WHITENED_FROM))
        mean = sample.mean(axis=0)
        sample -= mean
        variances, axes = np.linalg.eigh((sample.T @ sample).astype(float) / len(sample))
        whitening = floats(
            axes / np.sqrt(variances.clip(0) + 0.3 * variances.mean() + 1e-9) @ axes.T
        )

        known = np.arange(int(state.hashtags.count_before(places(cutoff))), dtype=np.int32)
        uses = state.uses.of(known, places(np.full(len(known), cutoff))).newest(_USES)
        hashtags, used = uses.flat()
        posts, last = state.uses.posts[used], state.clock[state.uses.posts[uses.last]]
        freshness = np.exp2((state.clock[posts] - last[hashtags]) / _HALF_LIFE)
        weights = state.uses.weights[used] * freshness
        totals = np.bincount(hashtags, weights)
        means = np.zeros((len(known), len(mean)), np.float32)
        shares = floats(weights / totals[hashtags] * state.vectors.scales[posts])
        _add_up(state.vectors.codes, posts, shares, hashtags, means)
        centroids = (means - mean) @ whitening
        idle = np.minimum(state.clock[cutoff - 1] - last, _LONGEST_IDLE)
        prior = floats(0.02 * np.log(totals * np.exp2(-idle / _HALF_LIFE)))
        focus = np.sqrt(np.einsum("ij,ij->i", centroids, centroids))
        return cls(mean, whitening, Quantised.of(centroids), focus, prior)

    def whitened(self, queries: Quantised) -> Quantised:
        return Quantised.of((queries.unit() - self.mean) @ self.whitening)

    def nearest(self, whitened: Quantised, count: int) -> Places:
        closeness = whitened.products(self.vectors)
        closeness += self.prior
        return highest(closeness, count)


@kernel
def _add_up(codes: Codes, posts: Places, shares: Floats, hashtags: Places, sums: Floats) -> None:
    for use in range(len(posts)):
        total, vector, share = sums[hashtags[use]], codes[posts[use]], shares[use]
        for at in range(len(total)):
            total[at] += share * np.float32(vector[at])
