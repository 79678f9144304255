"""A word in a period as a distribution over its senses, which are clusters of its vectors."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tagdrift.trends.geometry import unit
from tagdrift.trends.sample import Vectors
from tagdrift.trends.scorer import means
from tagdrift.trends.significance import Figures, Splits

_MOST_SENSES = 8


def jensen_shannon(vectors: Vectors) -> Callable[[Splits], Figures]:
    """The distance, in natural logarithms. Senses are found with no regard to the periods."""
    from scipy.special import rel_entr

    senses = senses_of(vectors)
    membership = (senses[:, None] == np.unique(senses)).astype(np.float32)

    def score(splits: Splits) -> Figures:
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
