"""The scorers that read a contextual model's outputs, and their measures of distance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import ceil

import numpy as np
from numpy.typing import NDArray

from tagdrift.research.change.sample import ModelOutput, Scorer, TextSample
from tagdrift.trends.distances import Splits, Statistic, Statistics, Vectors, means, unit
from tagdrift.trends.ranking import Scores, permutation_scores

_MATCHED_AT_ONCE = 200  # usages of each period, as the time to match them grows with the cube

_SWAPS, _SWAPPED_SHARE = 20, 0.4

_DRAWS = 1_000

_VARIANCE_FLOOR = 0.05  # as a share of a dimension's variance over both periods

_MOST_SENSES = 8


@dataclass(frozen=True)
class Contextual(Scorer):
    measure: Callable[[Vectors], Statistic]  # given one word's vectors
    output: ModelOutput = "context"

    def __call__(self, sample: TextSample) -> Scores:
        def measure(word: str) -> Statistic:
            return self.measure(sample.vectors(word, self.output))

        return permutation_scores(sample, measure)


class TimeDifference(Scorer):
    """How surely the word's texts can be dated, which is one of TempoBERT's two scores.

    Neither has a p-value: the model was trained to tell the periods apart, so all words would pass.
    """

    def __call__(self, sample: TextSample) -> Scores:
        earlier, later = sample.encoded("dates").astype(np.float64).T
        confidence = np.abs(later - earlier)
        return Scores(np.array([confidence[rows].mean() for rows in sample.rows.values()]), None)


class TimeDistance(Scorer):
    """Between the word's mean vectors, each text read as of its own period."""

    def __call__(self, sample: TextSample) -> Scores:
        return Contextual(_euclidean, output="timed")(sample)._replace(p_values=None)


def _euclidean(vectors: Vectors) -> Statistic:
    return lambda splits: np.linalg.norm(np.subtract(*means(vectors, splits)), axis=1)


def transport(vectors: Vectors) -> Statistic:
    """The mean cost of the cheapest way to pair each earlier usage with a later one.

    A sense that kept its share pairs with itself, however many senses there are. The cost is the
    squared cosine distance, so a few usages of a new sense outweigh a slight drift of them all.
    """
    from scipy.optimize import linear_sum_assignment

    # In a random order, so that each batch is a fair sample under any split.
    order = np.random.default_rng(0).permutation(len(vectors))
    units, half = unit(vectors[order]), len(vectors) // 2
    costs = np.square(1 - units @ units.T)

    def mean_cost(is_later: Splits) -> float:
        sides = np.array([np.flatnonzero(~is_later), np.flatnonzero(is_later)])
        batches = np.array_split(sides, ceil(half / _MATCHED_AT_ONCE), axis=1)
        blocks = (costs[earlier][:, later] for earlier, later in batches)
        return sum(float(block[linear_sum_assignment(block)].sum()) for block in blocks) / half

    return lambda splits: np.array([mean_cost(split) for split in splits[:, order]])


def average_pairwise(vectors: Vectors) -> Statistic:
    """The mean cosine of all pairs across periods is the product of the two mean unit vectors."""
    units = unit(vectors)
    return lambda splits: 1 - np.vecdot(*means(units, splits), dtype=np.float64)


def swap(vectors: Vectors) -> Statistic:
    """How much the distance of the means changes when some usages trade periods."""
    half, random = len(vectors) // 2, np.random.default_rng(0)
    centred = vectors - vectors.mean(axis=0)
    products = centred @ centred.T
    stays = np.where(np.arange(half) < round(_SWAPPED_SHARE * half), -1, 1).astype(np.float32)
    trades = random.permuted(np.tile(stays, (_SWAPS, 2, 1)), axis=2).reshape(_SWAPS, -1)
    true_sides = np.repeat([-1, 1], half).astype(np.float32)
    sides = np.vstack([np.ones_like(trades[0]), trades]) * true_sides

    def score(splits: Splits) -> Statistics:
        places = splits.argsort(axis=1, kind="stable").argsort(axis=1)  # with the earlier first
        signs = sides[:, places].reshape(-1, len(vectors))
        squares = np.vecdot(signs @ products, signs).clip(min=0).reshape(len(sides), -1)
        distance, *swapped = np.sqrt(squares, dtype=np.float64) / half
        return np.abs(distance - swapped).mean(axis=0)  # type: ignore[no-any-return]

    return score


def gaussian_draws(vectors: Vectors) -> Statistic:
    """The mean Chebyshev distance between draws from two Gaussians (Aida and Bollegala).

    A draw is the mean plus a random mix of the centred vectors, so no matrix is factorised, and
    another split moves every draw along one direction. Covariances are full, and divided by
    n, which offsets the noise in the means.
    """
    half, centred = len(vectors) // 2, vectors - vectors.mean(axis=0)
    mix = _normal(len(vectors)) / np.float32(np.sqrt(half))
    spread = mix @ centred

    def score(splits: Splits) -> Statistics:
        lengths = 2 + (2 * splits - 1).astype(np.float32) @ mix.T
        gaps, found = np.empty_like(spread), []
        for length, earlier in zip(lengths, means(centred, splits)[0], strict=True):
            np.multiply(length[:, None], earlier, out=gaps)
            gaps += spread
            found.append(np.abs(gaps, out=gaps).max(axis=1).mean(dtype=np.float64))
        return np.array(found)

    return score


def jeffreys(vectors: Vectors) -> Statistic:
    """The mean of both Kullback-Leibler divergences between diagonal Gaussians."""
    standard = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0).clip(min=1e-6)

    def score(splits: Splits) -> Statistics:
        centres, squares = np.array(means(standard, splits)), np.array(means(standard**2, splits))
        first, second = squares - centres**2 + _VARIANCE_FLOOR
        gap = (centres[0] - centres[1]) ** 2
        terms = (first + gap) / second + (second + gap) / first - 2
        return terms.sum(axis=1, dtype=np.float64) / 4  # type: ignore[no-any-return]

    return score


@lru_cache(maxsize=4)
def _normal(size: int) -> Vectors:
    """The same for every word, so that the luck of the draw does not reorder them."""
    return np.random.default_rng(0).standard_normal((_DRAWS, size), dtype=np.float32)


def jensen_shannon(vectors: Vectors) -> Statistic:
    """The distance, in natural logarithms. Senses are found with no regard to the periods."""
    from scipy.special import rel_entr

    senses = senses_of(vectors)
    membership = (senses[:, None] == np.unique(senses)).astype(np.float32)

    def score(splits: Splits) -> Statistics:
        shares = np.array(means(membership, splits), dtype=np.float64).round(6).clip(min=0)
        divergence = rel_entr(shares, shares.mean(axis=0)).sum(axis=2).mean(axis=0)
        return np.sqrt(divergence.clip(min=0))  # type: ignore[no-any-return]

    return score


def senses_of(vectors: Vectors) -> NDArray[np.int32]:
    """Ward's clusters, as many as gives the best silhouette."""
    from scipy.cluster.hierarchy import fcluster, ward
    from scipy.spatial.distance import squareform
    from sklearn.metrics import silhouette_score

    units = unit(vectors).astype(np.float64)
    condensed = np.sqrt(squareform(2 - 2 * units @ units.T, checks=False).clip(min=0).round(6))
    tree, distances = ward(condensed), squareform(condensed)
    cuts = [fcluster(tree, n, "maxclust") for n in range(2, min(_MOST_SENSES, len(units) // 2) + 1)]
    return max(
        (senses for senses in cuts if senses.max() > 1),
        key=lambda senses: silhouette_score(distances, senses, metric="precomputed"),
        default=np.ones(len(units), dtype=np.int32),
    )
