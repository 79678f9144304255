"""From a method's options to its predictor."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from tagdrift.predictors.interface import History, Predictor, Ranking
from tagdrift.predictors.knn import Knn
from tagdrift.predictors.most_common import MostCommon
from tagdrift.predictors.options import KnnOptions, LearnedOptions, MethodOptions, MostCommonOptions

if TYPE_CHECKING:  # LightGBM takes a second to import, and only the learned ranker needs it
    from tagdrift.predictors.learned.weights import Weights


def fit(method: MethodOptions, history: History) -> Predictor:
    if isinstance(method, MostCommonOptions):
        return MostCommon(history)
    return ranking(method, history, learn(method, history))


def learn(method: KnnOptions | LearnedOptions, history: History) -> "Weights | None":
    """None for a ranker that learns nothing, or a history that is too short."""
    if isinstance(method, KnnOptions):
        return None
    from tagdrift.predictors.learned import ranker

    return ranker.learn(method, history)


def ranking(
    method: KnnOptions | LearnedOptions, history: History, weights: "Weights | None"
) -> Ranking:
    return rankings(method, history, weights)(history.posts.height)


def rankings(
    method: KnnOptions | LearnedOptions, history: History, weights: "Weights | None"
) -> Callable[[int], Ranking]:
    """Gives the ranking that draws on the history's posts before a position."""
    if isinstance(method, LearnedOptions) and weights:
        from tagdrift.predictors.evidence.past import Past
        from tagdrift.predictors.learned.ranker import Learned

        past = Past(history)
        return lambda post: Learned(past.before(post), method, weights)
    votes = method.fallback if isinstance(method, LearnedOptions) else method
    return lambda post: Knn(history.before(post), votes)
