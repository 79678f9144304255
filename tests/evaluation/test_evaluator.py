from math import log2

import polars as pl
import pytest

from tagdrift.evaluation.evaluator import (
    calibration,
    calibration_error,
    metrics,
    outcomes,
)
from tagdrift.methods.interface import PREDICTIONS
from tagdrift.posts.sampling import sample_by_id


def test_recall_is_a_share_of_each_post_averaged_over_posts():
    ranked = {0: ["a", "x", "b"], 1: ["p", "q", "r", "s", "t", "a"], 2: ["new"]}
    rows = [(query, hashtag, 0.0) for query, hashtags in ranked.items() for hashtag in hashtags]
    predictions = pl.DataFrame(rows, PREDICTIONS, orient="row")
    truth = pl.Series([["a", "b", "never"], ["a"], ["new"], ["b"]])
    ndcg = (1 + 1 / log2(4)) / (1 + 1 / log2(3) + 1 / log2(4))
    assert metrics(outcomes(predictions, truth, seen=pl.Series(["a", "b"]))) == pytest.approx(
        {
            "recall_at_1": (1 / 3 + 0 + 1 + 0) / 4,
            "recall_at_5": (2 / 3 + 0 + 1 + 0) / 4,
            "recall_at_1_seen": (1 / 2 + 0 + 0) / 3,
            "recall_at_5_seen": (1 + 0 + 0) / 3,
            "recall_at_1_unseen": (0 + 1) / 2,
            "recall_at_5_unseen": (0 + 1) / 2,
            "recall_at_1_rare": (1 / 3 + 0 + 1 + 0) / 4,
            "recall_at_5_rare": (2 / 3 + 0 + 1 + 0) / 4,
            "precision_at_1": (1 + 0 + 1 + 0) / 4,
            "precision_at_5": (2 + 0 + 1 + 0) / 5 / 4,
            "mrr_at_5": (1 + 0 + 1 + 0) / 4,
            "ndcg_at_5": (ndcg + 0 + 1 + 0) / 4,
            "unseen_share": (1 / 3 + 0 + 1 + 0) / 4,
            "posts_scored": 4,
        }
    )


def test_rare_hashtags_are_those_of_few_posts_and_a_late_hit_counts_for_less():
    rows = [(query, hashtag, 0.0) for query in range(4) for hashtag in ("wrong", "common")]
    truth = pl.Series([["common", "rare"], *[["common"]] * 3])
    found = metrics(outcomes(pl.DataFrame(rows, PREDICTIONS, orient="row"), truth, pl.Series([""])))
    assert (found["recall_at_5"], found["recall_at_5_rare"], found["mrr_at_5"]) == (3.5 / 4, 0, 0.5)


def test_calibration_sets_scores_against_use():
    rows = [(0, "a", 1.0), (0, "b", 0.12), (1, "a", 0.9), (1, "b", 0.18), (1, "c", 0.15)]
    bins = calibration(pl.DataFrame(rows, PREDICTIONS, orient="row"), pl.Series([["a"], ["b"]]))
    assert bins == [(0.15, pytest.approx(1 / 3, abs=1e-6), 3), (0.95, 0.5, 2)]
    assert calibration_error(bins) == pytest.approx((3 * (1 / 3 - 0.15) + 2 * 0.45) / 5, abs=1e-5)


def test_the_sample_follows_ids_and_not_positions():
    posts = pl.DataFrame({"id": [str(number) for number in range(500)]})
    chosen = set(posts[sample_by_id(posts, 50)]["id"])
    assert len(chosen) == 50
    assert chosen == set(posts.reverse()[sample_by_id(posts.reverse(), 50)]["id"])
