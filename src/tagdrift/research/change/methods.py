"""The scorers, by name."""

from tagdrift.research.change.scorers import (
    bernoulli,
    gaussians,
    grammar,
    senses,
    time_tokens,
    word2vec,
)
from tagdrift.trends import distances
from tagdrift.trends.options import Method
from tagdrift.trends.scorer import Contextual, Scorer

SCORERS: dict[Method, Scorer] = {
    "blend": Contextual(distances.blend, keeps_breadth=True),
    "apd": Contextual(distances.average_pairwise),
    "means": Contextual(distances.of_means),
    "swap": Contextual(distances.swap),
    "gaussian": Contextual(gaussians.sampled),
    "jeffreys": Contextual(gaussians.jeffreys),
    "senses": Contextual(senses.jensen_shannon),
    "procrustes": word2vec.Aligned(word2vec.procrustes),
    "cca": word2vec.Aligned(word2vec.cca),
    "bernoulli": bernoulli.Drift(),
    "grammar": grammar.Profiles(),
    "time-difference": time_tokens.Difference(),
    "time-distance": time_tokens.Distance(),
}
