"""What a hashtag's posts say as a whole: how popular it is, and how a post compares with them."""

import numpy as np

from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.feature import (
    FeatureColumn,
    Features,
    Transform,
    of_hashtag,
    of_pair,
    of_post,
)
from tagdrift.methods.ranker.features.state import FeatureState
from tagdrift.methods.sparse import (
    Floats,
    Sparse,
    above,
    inverse,
    ones,
    row_of_cells,
    scaled_rows,
    with_values,
)

_POPULAR_CANDIDATES, _CLOSE_CANDIDATES = 6, 8
_LONGEST_GAP = 7  # days; the longest in any training example
_WHITENED_FROM = 4_000  # posts
_NEGLIGIBLE = 0.015  # lower weights are most of the work, and change nothing


def popularity(state: FeatureState) -> Transform:
    """The hashtag is used often, by many authors, or recently."""
    hashtag, ages = state.uses.indices, state.ages[row_of_cells(state.uses)]
    count = np.bincount(hashtag, minlength=state.width).astype(np.float32)
    per_use = inverse(count)
    decay = {days: state.decay(days) for days in (1, 4, 20)}
    shares = {days: weights @ state.uses / weights.sum() for days, weights in decay.items()}
    newest, oldest = np.full(state.width, np.inf, np.float32), np.zeros(state.width, np.float32)
    np.minimum.at(newest, hashtag, ages)
    np.maximum.at(oldest, hashtag, ages)
    mean_age = np.bincount(hashtag, ages, state.width) * per_use
    mean_square_age = np.bincount(hashtag, ages**2, state.width) * per_use
    authors = np.bincount(state.used_by_authors.indices, minlength=state.width)
    known = {
        "posts": count,
        **{f"share_{days}d": share for days, share in shares.items()},
        "rise": (shares[1] + 1e-5) / (shares[4] + 1e-5),
        "trend": (shares[4] + 1e-5) / (shares[20] + 1e-5),
        "days_since_last": newest,
        "days_since_first": oldest,
        "spread": np.sqrt((mean_square_age - mean_age**2).clip(0)),
        "authors": authors,
        "authors_per_post": authors * per_use,
        "hashtags_per_post": np.diff(state.uses.indptr) @ state.uses * per_use,
    }
    leading = np.argsort(-shares[4], kind="stable")[: min(_POPULAR_CANDIDATES, len(state.names))]

    def transform(batch: QueryBatch) -> Features:
        candidates = np.arange(batch.size).repeat(len(leading)), np.tile(leading, batch.size)
        features = {name: of_hashtag(values) for name, values in known.items()}
        return features | {
            "share_4d": FeatureColumn(features["share_4d"].at, candidates),
            "gap": of_post((batch.days - state.now).clip(0, _LONGEST_GAP)),
        }

    return transform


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
    unit_weights = by_term.data * inverse(term_norms)[by_term.indices]
    by_term = above(_NEGLIGIBLE, with_values(by_term, unit_weights))

    def transform(batch: QueryBatch) -> Features:
        own = (batch.vectors - mean) @ whitening
        cosines = (own * inverse(np.linalg.norm(own, axis=1))[:, None]) @ centroids.T
        count, best = min(_CLOSE_CANDIDATES, len(prior)), cosines.max(axis=1)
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

    ever, recent = counted(60), counted(4)
    by_term = probabilities(*ever, 3, 1), probabilities(*ever, 1, 4), probabilities(*recent, 0.5, 2)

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
