import numpy as np
import polars as pl
import pytest

from tagdrift.trends.distances import permutation_test
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.ranking import (
    EncodedPosts,
    Sample,
    hashtag_sample,
    post_vectors,
    rank,
    rank_hashtags,
    shareable,
)

POSTS = 30  # of a hashtag in a week


def week_of(number, period, topics):
    """A hashtag's posts lie around its topic's axis. `#private` has one author."""
    hashtags = np.repeat(list(topics), POSTS).tolist()
    posts = pl.DataFrame(
        {
            "id": f"{number}-{row}",
            "author": "one" if hashtag == "private" else f"author{row}",
            "author_id": None,
            "hashtags": [hashtag],
        }
        for row, hashtag in enumerate(hashtags)
    )
    centres = np.eye(8)[[topics[hashtag] for hashtag in hashtags]]
    vectors = np.random.default_rng(number).normal(centres, 0.2).astype(np.float16)
    return EncodedPosts(period, posts, vectors)


@pytest.fixture(scope="module")
def weeks():
    earlier = {"moved": 0, "steady": 1, "private": 2, "dead": 3}
    later = {"born": 4, "private": 2, "steady": 1, "moved": 5}
    return [week_of(0, 0, earlier), week_of(1, 0, earlier), week_of(2, 1, later)]


def test_only_the_hashtag_whose_posts_moved_is_significant(weeks):
    ranking = rank_hashtags(weeks, ChangeOptions())
    assert ranking["word"][0] == "moved"
    assert ranking.filter(pl.col("p_value") < 0.05)["word"].to_list() == ["moved"]
    statuses = dict(shareable(ranking)["word", "status"].rows())
    assert statuses == {"moved": "scored", "steady": "scored", "born": "new", "dead": "gone"}


def test_a_sample_has_equally_many_of_a_hashtags_own_posts_from_each_period(weeks):
    sample = hashtag_sample(weeks, ChangeOptions(usages=20))
    usages = sample.usages[sample.rows["moved"]]
    assert set(usages["week"]) == {0, 1, 2}
    assert post_vectors(weeks, usages).argmax(axis=1).tolist() == [0] * 20 + [5] * 20


def test_the_permutation_test_agrees_with_counting_every_split():
    values = np.array([0, 0, 1, 0, 1, 1])  # 10 of the 20 splits put two or more ones later
    result = permutation_test(lambda _, splits: splits @ values, [len(values)], seed=0)
    assert result.scores.tolist() == [2]
    assert (*result.p_values, *result.by_chance) == pytest.approx((0.5, 1.5), abs=0.1)


def test_a_hashtag_that_leapt_from_a_few_posts_is_not_too_rare():
    counts = {"word": ["up", "down", "few"], "earlier": [2, 332, 2], "later": [332, 2, 6]}
    usages = pl.DataFrame(schema={"word": pl.String})
    sample = Sample(pl.DataFrame(counts).with_columns(authors=9), usages, ChangeOptions())
    statuses = dict(rank(sample, None)["word", "status"].rows())
    assert statuses == {"up": "rising", "down": "falling", "few": "rare"}
