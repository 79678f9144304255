"""How a post compares with all of a hashtag's posts at once."""

import numpy as np

from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.feature import (
    FeatureColumn,
    Features,
    Transform,
    of_hashtag,
    of_pair,
)
from tagdrift.methods.ranker.features.state import FeatureState
from tagdrift.methods.sparse import (
    Floats,
    Sparse,
    above,
    inverse,
    ones,
    scaled_rows,
    with_values,
)

_WHITENED_FROM = 4_000  # posts
_CANDIDATES = 8
_NEGLIGIBLE = 0.015  # lower weights are most of the work, and change nothing


def centre(state: FeatureState) -> Transform:
    """The post is close to the centroid of the hashtag's posts."""
    first = state.first_indexed
    uses = scaled_rows(state.uses[first:], state.decay(30)[first:])
    weights = uses.sum(axis=0)
    vectors = state.search.vectors(np.arange(first, state.size))
    mean, whitening = _whitening(vectors[:: 1 + len(vectors) // _WHITENED_FROM])
    centroids = (uses.T @ vectors - weights[:, None] * mean) @ whitening
    lengths = np.linalg.norm(centroids, axis=1)
    centroids *= inverse(lengths)[:, None]
    focus = lengths * inverse(weights)
    # A prior: popular hashtags win ties, and one with no indexed post is no candidate.
    prior = 0.02 * np.log(weights[: len(state.names)] + 1e-30)
    by_term = state.terms.postings @ uses
    term_norms = np.sqrt(np.bincount(by_term.indices, by_term.data**2, state.width))
    by_term = above(
        _NEGLIGIBLE, with_values(by_term, by_term.data * inverse(term_norms)[by_term.indices])
    )

    def transform(batch: QueryBatch) -> Features:
        own = (batch.vectors - mean) @ whitening
        cosines = (own * inverse(np.linalg.norm(own, axis=1))[:, None]) @ centroids.T
        count, best = min(_CANDIDATES, len(prior)), cosines.max(axis=1)
        leading = np.argpartition(cosines[:, : len(prior)] + prior, -count)[:, -count:]
        candidates = np.arange(batch.size).repeat(count), leading.ravel()
        return {
            "meaning": FeatureColumn(lambda post, hashtag: cosines[post, hashtag], candidates),
            "behind": FeatureColumn(lambda post, hashtag: best[post] - cosines[post, hashtag]),
            "wording": of_pair(batch.terms @ by_term, top=8),
            "focus": of_hashtag(focus),
        }

    return transform


def _whitening(vectors: Floats) -> tuple[Floats, Floats]:
    """The mean, and a map under which what all posts vary in counts for less."""
    mean = vectors.mean(axis=0)
    variances, axes = np.linalg.eigh((vectors - mean).T @ (vectors - mean) / len(vectors))
    return mean, axes / np.sqrt(variances.clip(0) + 0.3 * variances.mean() + 1e-9)


def keywords(state: FeatureState) -> Transform:
    """Words or word pairs of the post have mostly come with the hashtag."""
    first, incidence = state.first_indexed, ones(state.terms.postings)

    def counted(half_life: float) -> tuple[Sparse, Floats]:
        decay = state.decay(half_life)[first:]
        uses = above(_NEGLIGIBLE, scaled_rows(state.uses[first:], decay))
        return incidence @ uses, incidence @ decay

    def probabilities(together: Sparse, posts: Floats, smoothing: float, power: int) -> Sparse:
        """Terms by hashtags. Under a high power, one sure term outweighs many vague ones."""
        found = above(_NEGLIGIBLE, scaled_rows(together, inverse(posts + smoothing)))
        return with_values(found, found.data**power)

    ever = counted(60)
    by_term = (
        probabilities(*ever, 3, 1),
        probabilities(*ever, 1, 4),
        probabilities(*counted(4), 0.5, 2),
    )

    def transform(batch: QueryBatch) -> Features:
        has = ones(batch.terms)
        many, surest, lately = (has @ table for table in by_term)
        return {
            "many": of_pair(many, top=6),
            "surest": of_pair(surest, top=6),
            "share": of_pair(scaled_rows(surest, inverse(surest.sum(axis=1)))),
            "lately": of_pair(lately, top=6),
        }

    return transform
