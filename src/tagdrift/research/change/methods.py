"""The scorers, by name."""

from tagdrift.research.change.sample import Scorer
from tagdrift.research.change.scorers import bernoulli, grammar, measures, word2vec
from tagdrift.research.change.scorers.measures import Contextual, TimeDifference, TimeDistance
from tagdrift.trends.distances import of_means
from tagdrift.trends.options import Method

SCORERS: dict[Method, Scorer] = {
    "transport": Contextual(measures.transport),
    "means": Contextual(of_means),
    "apd": Contextual(measures.average_pairwise),
    "swap": Contextual(measures.swap),
    "gaussian": Contextual(measures.gaussian_draws),
    "jeffreys": Contextual(measures.jeffreys),
    "senses": Contextual(measures.jensen_shannon),
    "procrustes": word2vec.AlignedWord2Vec(word2vec.procrustes),
    "cca": word2vec.AlignedWord2Vec(word2vec.cca),
    "bernoulli": bernoulli.BernoulliDrift(),
    "grammar": grammar.ProfileDistance(),
    "time-difference": TimeDifference(),
    "time-distance": TimeDistance(),
}
