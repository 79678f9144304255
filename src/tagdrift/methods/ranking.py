"""A method that searches its history, with the learned ranker's model where it has one."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tagdrift.methods.interface import Drafts, History, Ranking
from tagdrift.methods.knn import Knn
from tagdrift.methods.options import LearnedOptions, MethodOptions
from tagdrift.methods.small_weeks import small_weeks

if TYPE_CHECKING:  # Numba takes a while to import, and only the learned ranker needs it
    from tagdrift.methods.ranker.candidates import FeatureExtractor
    from tagdrift.methods.ranker.model import RankerModel


def fit(options: MethodOptions, history: History) -> Ranking:
    return ranking(options, history, learn(options, history))


def learn(
    options: MethodOptions, history: History, drafts: Mapping[str, Drafts] | None = None
) -> "RankerModel | None":
    """With the `drafts` of any of its weeks. None if nothing is learnt, or there is too little."""
    if not isinstance(options, LearnedOptions):
        return None
    from tagdrift.methods.ranker.examples import examples_of
    from tagdrift.methods.ranker.model import RankerModel

    sizes = dict(history.posts["week"].rle().struct.unnest().select("value", "len").iter_rows())
    extractor = extractor_of(history, options)

    def examples(week: str) -> Any:
        rows = (history.posts["week"] == week).arg_true().to_numpy().astype(np.intp)
        vectors = history.search.vectors(rows).astype(np.float16)
        return examples_of(
            extractor, history.posts[rows], vectors, (drafts or {}).get(week, Drafts.none())
        )

    weeks = options.training_weeks(reversed(sizes), sizes.__getitem__, small_weeks(sizes))
    return RankerModel.fit(map(examples, weeks))


def extractor_of(
    history: History, options: LearnedOptions, remember: bool = False
) -> "FeatureExtractor":
    from tagdrift.methods.ranker.candidates import FeatureExtractor
    from tagdrift.methods.ranker.state.feature_state import FeatureState

    return FeatureExtractor(FeatureState.of(history), history.search, options, remember)


def ranking(
    options: MethodOptions,
    history: History,
    model: "RankerModel | None",
    without_model: Callable[[History, Any], Ranking] = Knn,
    remember: bool = False,
) -> Ranking:
    """With `remember`, a query that is asked again at another cutoff is not searched for again."""
    if not (isinstance(options, LearnedOptions) and model):
        return without_model(history, options.fallback)
    from tagdrift.methods.ranker.model import LearnedRanker

    return LearnedRanker(extractor_of(history, options, remember), model)
