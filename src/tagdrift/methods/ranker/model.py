"""The learned ranker: its training examples, its LightGBM model, and ranking by that model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import lightgbm
import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import PREDICTIONS, Queries
from tagdrift.methods.options import LearnedOptions
from tagdrift.methods.ranker.candidates import Candidates, FeatureExtractor, FeatureMatrix
from tagdrift.methods.ranker.features.feature import Positions
from tagdrift.methods.ranker.features.state import FeatureState, runs

# Training sees one negative candidate in this many, which multiplies the odds by as much.
_NEGATIVE_SAMPLING = 4

_TREES = 100
_PARAMETERS = {
    "objective": "binary",
    "num_leaves": 24,
    "learning_rate": 0.12,
    "min_data_in_leaf": 30,
    "lambda_l2": 10,
    "feature_fraction": 0.5,
    "extra_trees": True,
    "max_bin": 63,
    "seed": 0,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # more gain little at this size, and stall when the cores are busy
    "verbosity": -1,
}

FEWEST_POSTS = 150

# It learns both to look a week ahead and to look a day ahead.
_WEEKS, _POSTS_OF_WEEKS = 4, 5_000
_DAYS, _POSTS_OF_DAYS = 3, 1_500
_DAYS_AMONG = 14  # the busiest of the last so many
_ANONYMOUS_PERCENT = 35  # these lose their author, so that one model serves both kinds of request


class RankerModel:
    """Boosted trees over numbers. They hold no text, hashtag or author."""

    def __init__(self, trees: str) -> None:
        self.trees = trees  # LightGBM's own text format
        self._booster = lightgbm.Booster(model_str=trees)
        self.feature_names: list[str] = self._booster.feature_name()
        self._group_of = np.array([name.partition(".")[0] for name in self.feature_names])
        self.groups: list[str] = list(dict.fromkeys(self._group_of.tolist()))

    @classmethod
    def fit(
        cls, features: FeatureMatrix, is_used: NDArray[np.bool_], feature_names: list[str]
    ) -> Self:
        examples = lightgbm.Dataset(features, is_used, feature_name=feature_names)
        return cls(lightgbm.train(_PARAMETERS, examples, _TREES).model_to_string())

    def probabilities(self, features: FeatureMatrix) -> NDArray[np.float64]:
        odds = np.exp(self._predict(features, raw_score=True)) / _NEGATIVE_SAMPLING
        return odds / (1 + odds)

    def contributions(self, features: FeatureMatrix) -> pl.DataFrame:
        """What each feature group adds to a candidate's log-odds, beside an average one's."""
        by_feature = self._predict(features, pred_contrib=True)[:, :-1]
        return pl.DataFrame(
            {group: by_feature[:, self._group_of == group].sum(axis=1) for group in self.groups}
        )

    def _predict(self, features: FeatureMatrix, **kind: bool) -> NDArray[np.float64]:
        if not len(features):  # which LightGBM refuses
            return np.empty(0)
        return np.asarray(self._booster.predict(features, num_threads=1, **kind))


class LearnedRanker:
    def __init__(self, state: FeatureState, options: LearnedOptions, model: RankerModel) -> None:
        self._model = model
        self._extractor = FeatureExtractor(state, model.groups, options.neighbours)

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        def best(candidates: Candidates) -> pl.DataFrame:
            """Of equal scores, the one that came first leads."""
            scores = self._model.probabilities(candidates.features)
            scored = candidates.pairs.with_columns(score=scores)
            ordered = scored.sort("query", "score", descending=[False, True], maintain_order=True)
            firsts = ordered["query"].search_sorted(ordered["query"], "left")
            return ordered.filter(pl.int_range(pl.len()) - firsts < top)

        return pl.concat([PREDICTIONS.to_frame(), *self._extractor.map_batches(queries, best)])

    def evidence(self, queries: Queries, predicted: pl.DataFrame) -> list[dict[str, float]]:
        """For each row that `predict` gave, what each feature group adds to its log-odds."""
        if predicted.is_empty():
            return []
        wanted = predicted.select("query", "hashtag").with_row_index("row")

        def of_wanted(candidates: Candidates) -> tuple[pl.Series, FeatureMatrix]:
            found = candidates.pairs.with_row_index("place").join(wanted, on=["query", "hashtag"])
            return found["row"], candidates.features[found["place"]]

        rows, features = zip(*self._extractor.map_batches(queries, of_wanted), strict=True)
        in_order = np.vstack(features)[pl.concat(rows).arg_sort()]
        return self._model.contributions(in_order).to_dicts()


@dataclass(frozen=True)
class Examples:
    features: FeatureMatrix
    is_used: NDArray[np.bool_]
    feature_names: list[str]


def training_examples(state: FeatureState, options: LearnedOptions) -> Examples | None:
    """None if the history is too short to learn from."""
    if not (splits := _latest_splits(state)):
        return None
    parts = [part for start, posts in splits for part in _examples(state, options, start, posts)]
    is_used = np.concatenate([part.is_used for part in parts])
    if is_used.all() or not is_used.any():
        return None
    return Examples(np.vstack([part.features for part in parts]), is_used, parts[0].feature_names)


def _latest_splits(state: FeatureState) -> list[tuple[int, Positions]]:
    """Where the newest weeks hold too few posts, those of the last week that had enough."""
    for end in range(len(state.full_weeks), 0, -1):
        splits = list(_splits(state, state.full_weeks[:end]))
        if len({post for _, posts in splits for post in posts.tolist()}) >= FEWEST_POSTS:
            return splits
    return []


def _splits(state: FeatureState, weeks: list[range]) -> Iterator[tuple[int, Positions]]:
    """Each week or day to learn from: its first post, and a sample of its posts."""
    day, end = state.days.astype(int), weeks[-1].stop
    days = [
        posts
        for posts in runs(day)
        if day[posts.start] > day[end - 1] - _DAYS_AMONG
        and any(posts.start in week[1:] for week in weeks)  # not a week's first day
    ]
    busiest = sorted(days, key=len)[-_DAYS:]
    # In a window of one week, all that follows its first day stands in for a week.
    ahead = weeks[1:][-_WEEKS:] or [range(posts.start, end) for posts in days[:1]]
    for spans, posts in ((ahead, _POSTS_OF_WEEKS), (busiest, _POSTS_OF_DAYS)):
        for span in spans:
            ids = state.posts["id"][span.start : span.stop]
            yield span.start, span.start + np.sort(_hashes(ids).argsort()[: posts // len(spans)])


def _examples(
    state: FeatureState, options: LearnedOptions, start: int, at: Positions
) -> list[Examples]:
    posts = state.posts[at]
    keeps_author = pl.Series(_hashes(posts["id"]) % 100 >= _ANONYMOUS_PERCENT)
    author = pl.when(keeps_author).then(pl.col("author", "author_id")).name.keep()
    posts = posts.with_columns(author)
    queries = Queries.of(posts, state.search.vectors(at).astype(np.float16))

    def labelled(candidates: Candidates) -> Examples:
        pairs = posts.select("id", "hashtags")[candidates.pairs["query"]].hstack(candidates.pairs)
        is_used = pairs.select(pl.col("hashtag").is_in(pl.col("hashtags"))).to_series().to_numpy()
        kept = is_used | (_hashes(pairs["id"] + pairs["hashtag"]) % _NEGATIVE_SAMPLING == 0)
        return Examples(candidates.features[kept], is_used[kept], candidates.feature_names)

    extractor = FeatureExtractor(state.before(start), options.evidence, options.neighbours)
    return extractor.map_batches(queries, labelled)


def _hashes(names: pl.Series) -> NDArray[np.uint64]:
    """For sampling by hash, so that adding or removing one post changes no other's draw."""
    return names.hash().to_numpy()
