"""Fitting a method that searches its history, with the learned ranker's model where it has one."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tagdrift.methods.interface import History, Ranking
from tagdrift.methods.knn import Knn
from tagdrift.methods.options import LearnedOptions, MethodOptions

if TYPE_CHECKING:  # LightGBM takes a second to import, and only the learned ranker needs it
    from tagdrift.methods.ranker.model import RankerModel


def fit(options: MethodOptions, history: History) -> Ranking:
    return ranking(options, history, learn(options, history))


def learn(options: MethodOptions, history: History) -> "RankerModel | None":
    """None for a method that learns nothing, or a history that is too short."""
    if not isinstance(options, LearnedOptions):
        return None
    from tagdrift.methods.ranker.features.state import FeatureState
    from tagdrift.methods.ranker.model import RankerModel, training_examples

    found = training_examples(FeatureState(history), options)
    return RankerModel.fit(found.features, found.is_used, found.feature_names) if found else None


def ranking(options: MethodOptions, history: History, model: "RankerModel | None") -> Ranking:
    return rankings(options, history, model)(history.posts.height)


def rankings(
    options: MethodOptions,
    history: History,
    model: "RankerModel | None",
    without_model: Callable[[History, Any], Ranking] = Knn,
) -> Callable[[int], Ranking]:
    """A function from a position in the history to the ranking that sees the posts before it."""
    if not (isinstance(options, LearnedOptions) and model):
        return lambda post: without_model(history.before(post), options.fallback)
    from tagdrift.methods.ranker.features.state import FeatureState
    from tagdrift.methods.ranker.model import LearnedRanker

    state = FeatureState(history)
    return lambda post: LearnedRanker(state.before(post), options, model)
