"""The one evaluator: any predictor, post by post, against the hashtags really used."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.evaluation.options import CUTOFFS
from tagdrift.methods.interface import PREDICTIONS, Drafts, History, Predictor, Queries
from tagdrift.posts.sampling import fair_sample

RARE = 3  # a hashtag that at most this many of the scored posts have
_BINS = 10


@dataclass(frozen=True)
class EvaluationSet:
    """Posts as a method is given them, and the hashtags that it should find."""

    queries: Queries
    truth: pl.Series

    @classmethod
    def of(cls, posts: pl.DataFrame, vectors: NDArray[np.float16]) -> Self:
        return cls(Queries.of(posts, vectors), posts["hashtags"])

    @classmethod
    def sample(cls, posts: pl.DataFrame, vectors: NDArray[np.float16], limit: int) -> Self:
        sample = fair_sample(posts, limit)
        return cls.of(posts[sample], vectors[sample])


@dataclass(frozen=True)
class WrittenOut(EvaluationSet):
    """Posts with their hashtags as plain words. The truth is those that stood inside the text."""

    used: pl.Series  # all their hashtags

    @classmethod
    def among(cls, posts: pl.DataFrame, drafts: Drafts, limit: int) -> Self:
        drafts = drafts.of_posts(fair_sample(posts, limit))
        drafts = drafts.where((drafts.rows["inside"].list.len() > 0).to_numpy())
        drafted = posts[drafts.rows["post"]].with_columns(drafts.rows["text"])
        return cls(Queries.of(drafted, drafts.vectors), drafts.rows["inside"], drafted["hashtags"])


@dataclass(frozen=True)
class FittedMethod:
    predictor: Predictor
    seen: pl.Series  # the hashtags of its training posts


@dataclass(frozen=True)
class Evaluation:
    predictions: pl.DataFrame
    outcomes: pl.DataFrame
    seconds: float  # spent on predicting

    @property
    def metrics(self) -> dict[str, float]:
        return metrics(self.outcomes)


def score(
    methods: Sequence[FittedMethod], test: EvaluationSet, batch_size: int | None = None
) -> list[Evaluation]:
    """How every command scores. All methods get a batch before the next, so may share a search."""
    step = batch_size or max(len(test.queries), 1)
    batches, seconds = [[PREDICTIONS.to_frame()] for _ in methods], [0.0 for _ in methods]
    for first in range(0, len(test.queries), step):
        for number, method in enumerate(methods):
            started = time.perf_counter()
            found = method.predictor.predict(test.queries[first : first + step], max(CUTOFFS))
            seconds[number] += time.perf_counter() - started
            batches[number].append(found.with_columns(pl.col("query") + first))
    return [
        Evaluation(found, outcomes(found, test.truth, method.seen), spent)
        for method, found, spent in zip(methods, map(pl.concat, batches), seconds, strict=True)
    ]


def evaluate(
    predictor: Predictor, history: History, posts: pl.DataFrame, vectors: NDArray[np.float16]
) -> dict[str, float]:
    """The metrics of one predictor on all of `posts`."""
    test = EvaluationSet.of(posts, vectors)
    return score([FittedMethod(predictor, history.hashtags["hashtag"])], test)[0].metrics


def outcomes(predictions: pl.DataFrame, truth: pl.Series, seen: pl.Series) -> pl.DataFrame:
    """A row for each true hashtag of each query: its `rank` if predicted, `seen` and `rare`."""
    ranked = predictions.with_columns(rank=pl.int_range(1, pl.len() + 1).over("query"))
    used = truth.to_frame("hashtag").with_row_index("query").explode("hashtag")
    found = used.join(ranked, on=["query", "hashtag"], how="left", maintain_order="left")
    is_seen, is_rare = pl.col("hashtag").is_in(seen.implode()), pl.len().over("hashtag") <= RARE
    return found.select("query", "rank", seen=is_seen, rare=is_rare)


def metrics(outcomes: pl.DataFrame) -> dict[str, float]:
    """docs/reference/metrics.md defines them. A kind of hashtag that no post has gets no figure."""
    kinds = {
        "": outcomes,
        "_seen": outcomes.filter("seen"),
        "_unseen": outcomes.filter(~pl.col("seen")),
        "_rare": outcomes.filter("rare"),
    }
    figures = {
        f"recall_at_{k}{suffix}": _mean_over_posts(kind, _is_within(k).mean())
        for suffix, kind in kinds.items()
        for k in CUTOFFS
        if kind.height
    }
    top = max(CUTOFFS)
    rank = pl.col("rank").filter(_is_within(top))
    best_ranks = pl.int_range(1, pl.len() + 1).head(top)
    of_post = {
        **{f"precision_at_{k}": _is_within(k).sum() / k for k in CUTOFFS},
        f"mrr_at_{top}": (1 / rank.min()).fill_null(0),
        f"ndcg_at_{top}": _gain(rank) / _gain(best_ranks),
        "unseen_share": (~pl.col("seen")).mean(),
    }
    figures |= {name: _mean_over_posts(outcomes, figure) for name, figure in of_post.items()}
    return figures | {"posts_scored": outcomes["query"].n_unique()}


def written_out_metrics(outcomes: pl.DataFrame) -> dict[str, float]:
    """Of a `WrittenOut` set."""
    top, is_seen = max(CUTOFFS), pl.col("seen")
    kinds = {
        f"recall_at_{top}_written_out": (outcomes, top),
        f"recall_at_{top}_written_out_seen": (outcomes.filter(is_seen), top),
        f"recall_at_{top}_written_out_unseen": (outcomes.filter(~is_seen), top),
        "recall_at_1_written_out_alone": (outcomes.filter(is_seen, pl.len().over("query") == 1), 1),
    }
    return {
        name: _mean_over_posts(kind, _is_within(k).mean())
        for name, (kind, k) in kinds.items()
        if kind.height
    }


def recall_by_post(outcomes: pl.DataFrame, k: int) -> NDArray[np.float64]:
    """The terms whose mean is recall@k, in the order of the posts."""
    return _by_post(outcomes, _is_within(k).mean())


def _is_within(k: int) -> pl.Expr:
    return (pl.col("rank") <= k).fill_null(False)


def _gain(ranks: pl.Expr) -> pl.Expr:
    return (1 / (ranks + 1).log(2)).sum()


def _by_post(outcomes: pl.DataFrame, figure: pl.Expr) -> NDArray[np.float64]:
    return outcomes.group_by("query", maintain_order=True).agg(figure=figure)["figure"].to_numpy()


def _mean_over_posts(outcomes: pl.DataFrame, figure: pl.Expr) -> float:
    # Rounded, so that the order of a sum never makes an unchanged score look changed.
    return round(float(_by_post(outcomes, figure).mean()), 9)


class Bin(NamedTuple):
    score: float  # the mean of its suggestions'
    used: float  # the share of them that were used
    suggestions: int


def calibration(predictions: pl.DataFrame, truth: pl.Series) -> list[Bin]:
    """Suggestions in bins of equal width by score, from the lowest up."""
    score = pl.col("score")
    bins = (
        predictions.with_columns(truth=truth.gather(predictions["query"]))
        .group_by(bin=(score * _BINS).floor().clip(0, _BINS - 1))
        .agg(score.mean(), used=pl.col("hashtag").is_in(pl.col("truth")).mean(), count=pl.len())
        .sort("bin")
        .select(pl.col("score", "used").round(6), "count")
    )
    return [Bin(*row) for row in bins.iter_rows()]


def calibration_error(bins: list[Bin]) -> float:
    """The gap between score and use, averaged over suggestions."""
    gaps = sum(abs(row.score - row.used) * row.suggestions for row in bins)
    return round(gaps / sum(row.suggestions for row in bins), 6)
