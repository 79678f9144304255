"""From a method's options to its predictor."""

from tagdrift.predictors.interface import History, Predictor
from tagdrift.predictors.knn import Knn
from tagdrift.predictors.most_common import MostCommon
from tagdrift.predictors.options import KnnOptions, MethodOptions, MostCommonOptions


def fit(method: MethodOptions, history: History) -> Predictor:
    match method:
        case KnnOptions():
            return Knn(history, method)
        case MostCommonOptions():
            return MostCommon(history)
