"""How a post compares with all of a hashtag's posts at once."""

import numpy as np

from tagdrift.methods.ranker.features.batch import Batch
from tagdrift.methods.ranker.features.feature import Reader, Signal, Signals, of_hashtag, of_pair
from tagdrift.methods.ranker.features.state import Past
from tagdrift.methods.ranker.features.tables import (
    Floats,
    Sparse,
    above,
    inverse,
    ones,
    scaled_rows,
    with_values,
)

_WHITENED_FROM = 4_000  # posts
_NOMINATED = 8
_FAINT = 0.015  # lower weights are most of the work, and change nothing


def centre(past: Past) -> Reader:
    """The post is close to the average of its posts."""
    first = past.first_worded
    uses = scaled_rows(past.uses[first:], past.faded(30)[first:])
    weights = uses.sum(axis=0)
    vectors = past.search.vectors(np.arange(first, past.size))
    mean, whitening = _whitening(vectors[:: 1 + len(vectors) // _WHITENED_FROM])
    centres = (uses.T @ vectors - weights[:, None] * mean) @ whitening
    lengths = np.linalg.norm(centres, axis=1)
    centres *= inverse(lengths)[:, None]
    focus = lengths * inverse(weights)
    # The much used come first among equals, and those with no post here not at all.
    head_start = 0.02 * np.log(weights[: len(past.names)] + 1e-30)
    worded = past.terms.postings @ uses
    worded_lengths = np.sqrt(np.bincount(worded.indices, worded.data**2, past.width))
    worded = above(
        _FAINT, with_values(worded, worded.data * inverse(worded_lengths)[worded.indices])
    )

    def read(batch: Batch) -> Signals:
        own = (batch.vectors - mean) @ whitening
        cosines = (own * inverse(np.linalg.norm(own, axis=1))[:, None]) @ centres.T
        count, best = min(_NOMINATED, len(head_start)), cosines.max(axis=1)
        leading = np.argpartition(cosines[:, : len(head_start)] + head_start, -count)[:, -count:]
        nominees = np.arange(batch.size).repeat(count), leading.ravel()
        return {
            "meaning": Signal(lambda post, tag: cosines[post, tag], nominees),
            "behind": Signal(lambda post, tag: best[post] - cosines[post, tag]),
            "wording": of_pair(batch.terms @ worded, nominates=8),
            "focus": of_hashtag(focus),
        }

    return read


def _whitening(vectors: Floats) -> tuple[Floats, Floats]:
    """The mean, and a map under which what all posts vary in counts for less."""
    mean = vectors.mean(axis=0)
    variances, axes = np.linalg.eigh((vectors - mean).T @ (vectors - mean) / len(vectors))
    return mean, axes / np.sqrt(variances.clip(0) + 0.3 * variances.mean() + 1e-9)


def keywords(past: Past) -> Reader:
    """Words or word pairs of the post have mostly come with it."""
    first, having = past.first_worded, ones(past.terms.postings)

    def counted(half_life: float) -> tuple[Sparse, Floats]:
        faded = past.faded(half_life)[first:]
        uses = above(_FAINT, scaled_rows(past.uses[first:], faded))
        return having @ uses, having @ faded

    def chances(together: Sparse, posts: Floats, doubt: float, power: int) -> Sparse:
        """Terms by hashtags. Under a high power, one sure term outweighs many vague ones."""
        found = above(_FAINT, scaled_rows(together, inverse(posts + doubt)))
        return with_values(found, found.data**power)

    ever = counted(60)
    by_term = chances(*ever, 3, 1), chances(*ever, 1, 4), chances(*counted(4), 0.5, 2)

    def read(batch: Batch) -> Signals:
        has = ones(batch.terms)
        many, surest, lately = (has @ each for each in by_term)
        return {
            "many": of_pair(many, nominates=6),
            "surest": of_pair(surest, nominates=6),
            "share": of_pair(scaled_rows(surest, inverse(surest.sum(axis=1)))),
            "lately": of_pair(lately, nominates=6),
        }

    return read
