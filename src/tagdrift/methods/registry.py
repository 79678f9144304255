"""From a method's options to its predictor."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from tagdrift.methods.interface import History, Predictor, Ranking
from tagdrift.methods.knn import Knn
from tagdrift.methods.most_common import MostCommon
from tagdrift.methods.options import KnnOptions, LearnedOptions, MethodOptions, MostCommonOptions

if TYPE_CHECKING:  # LightGBM takes a second to import, and only the learned ranker needs it
    from tagdrift.methods.ranker.model import RankerModel


def fit(method: MethodOptions, history: History) -> Predictor:
    if isinstance(method, MostCommonOptions):
        return MostCommon(history)
    return ranking(method, history, learn(method, history))


def learn(method: KnnOptions | LearnedOptions, history: History) -> "RankerModel | None":
    """None for a ranker that learns nothing, or a history that is too short."""
    if isinstance(method, KnnOptions):
        return None
    from tagdrift.methods.ranker import ranker

    return ranker.learn(method, history)


def ranking(
    method: KnnOptions | LearnedOptions, history: History, weights: "RankerModel | None"
) -> Ranking:
    return rankings(method, history, weights)(history.posts.height)


def rankings(
    method: KnnOptions | LearnedOptions, history: History, weights: "RankerModel | None"
) -> Callable[[int], Ranking]:
    """Gives the ranking that draws on the history's posts before a position."""
    if isinstance(method, LearnedOptions) and weights:
        from tagdrift.methods.ranker.features.state import Past
        from tagdrift.methods.ranker.ranker import Learned

        past = Past(history)
        return lambda post: Learned(past.before(post), method, weights)
    votes = method.fallback if isinstance(method, LearnedOptions) else method
    return lambda post: Knn(history.before(post), votes)
