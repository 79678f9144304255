"""The one evaluator: any predictor, post by post, against the hashtags really used."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.digests import text_hashes
from tagdrift.evaluation.options import CUTOFFS
from tagdrift.methods.interface import History, Predictor, Queries

RARE = 3  # a hashtag that at most this many of the scored posts have


def sample_by_id(posts: pl.DataFrame, limit: int) -> NDArray[np.intp]:
    """Positions of at most `limit` posts. Other posts coming or going barely change the choice."""
    if posts.height <= limit:
        return np.arange(posts.height)
    return np.sort(np.argsort(np.asarray(text_hashes(posts["id"].to_list())))[:limit])


def questions(
    posts: pl.DataFrame, vectors: NDArray[np.float16], limit: int
) -> tuple[Queries, pl.Series]:
    """A week's sample as a method is given it, and the hashtags that it should find."""
    sample = sample_by_id(posts, limit)
    return Queries.of(posts[sample], vectors[sample]), posts["hashtags"][sample]


def evaluate(
    predictor: Predictor, history: History, posts: pl.DataFrame, vectors: NDArray[np.float16]
) -> dict[str, float]:
    predictions = predictor.predict(Queries.of(posts, vectors), top=max(CUTOFFS))
    return metrics(outcomes(predictions, posts["hashtags"], seen=history.hashtags["hashtag"]))


def outcomes(predictions: pl.DataFrame, truth: pl.Series, seen: pl.Series) -> pl.DataFrame:
    """A row for each true hashtag of each query: its `rank` if predicted, `seen` and `rare`."""
    ranked = predictions.with_columns(rank=pl.int_range(1, pl.len() + 1).over("query"))
    return (
        truth.to_frame("hashtag")
        .with_row_index("query")
        .explode("hashtag")
        .join(ranked, on=["query", "hashtag"], how="left", maintain_order="left")
        .select(
            "query",
            "rank",
            seen=pl.col("hashtag").is_in(seen.implode()),
            rare=pl.len().over("hashtag") <= RARE,
        )
    )


def metrics(outcomes: pl.DataFrame) -> dict[str, float]:
    """docs/results.md defines them. A kind of hashtag that no post has gets no figure."""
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
    rank, best_ranks = (
        pl.col("rank").filter(_is_within(top)),
        pl.int_range(1, pl.len() + 1).head(top),
    )
    of_post = {
        **{f"precision_at_{k}": _is_within(k).sum() / k for k in CUTOFFS},
        f"mrr_at_{top}": (1 / rank.min()).fill_null(0),
        f"ndcg_at_{top}": _gain(rank) / _gain(best_ranks),
        "unseen_share": (~pl.col("seen")).mean(),
    }
    figures |= {name: _mean_over_posts(outcomes, figure) for name, figure in of_post.items()}
    return figures | {"posts_scored": outcomes["query"].n_unique()}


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
