from collections import Counter

import numpy as np
import polars as pl
import pytest

from tagdrift.methods.cutoffs import NEVER
from tagdrift.methods.interface import PREDICTIONS, History, Queries
from tagdrift.methods.most_common import MostCommon
from tagdrift.methods.options import KnnOptions, MethodOptions
from tagdrift.methods.ranking import fit
from tagdrift.search.building import build_shards
from tagdrift.search.neighbours import Search
from tagdrift.search.options import SearchOptions

RANKERS = ["frequency", "distance", "exact-distance"]


def on_circle(angles):
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float16)


def history_of(spellings, vectors, **options):
    hashtags = [[spelling.lower() for spelling in post] for post in spellings]
    shards = list(build_shards(vectors, SearchOptions(**options), "cpu"))
    posts = pl.DataFrame({"hashtags": hashtags, "spellings": spellings})
    posts = posts.with_columns(created_at=pl.datetime(2021, 1, 4, time_zone="UTC"))
    return History(posts, Search(shards, [vectors], "cpu"))


def queries_of(vectors):
    return Queries(pl.DataFrame({"text": [""] * len(vectors)}), vectors).as_of(NEVER)


NEAREST_FIRST = history_of(
    [["z", "y"], ["Far"], ["m"], ["m", "far"], ["Far"], ["outside"]], on_circle(np.arange(6) / 5)
)


@pytest.mark.parametrize(
    ("method", "hashtags", "first_score"),
    [
        (KnnOptions(ranker="frequency", neighbours=4), ["far", "m", "y", "z"], 0.5),
        (KnnOptions(ranker="distance", neighbours=4), ["y", "z", "far", "m"], 1),
        (KnnOptions(ranker="exact-distance", neighbours=4), ["y", "z", "far", "m"], 1),
        (KnnOptions(neighbours=4, counting="pairs"), ["y", "z", "far", "m"], 0.25),
        (KnnOptions(neighbours=5, counting="pairs"), ["m", "y", "z", "far"], 0.4),
    ],
)
def test_order_and_ties(method, hashtags, first_score):
    predicted = fit(method, NEAREST_FIRST).predict(queries_of(on_circle([0.0])), top=5)
    assert predicted["hashtag"].to_list() == hashtags
    assert predicted["score"][0] == pytest.approx(first_score)


def test_most_common_goes_by_use_and_then_by_name():
    predicted = MostCommon(NEAREST_FIRST, MethodOptions()).predict(queries_of(on_circle([0.0])), 5)
    assert predicted["hashtag"].to_list() == ["far", "m", "outside", "y", "z"]
    assert predicted["score"][0] == pytest.approx(0.5)


def test_the_commonest_spelling_is_kept():
    assert NEAREST_FIRST.hashtags.row(0) == ("far", "Far", 3)


@pytest.mark.parametrize("ranker", RANKERS)
@pytest.mark.parametrize("count", [0, 3])
def test_every_ranker_has_one_shape(ranker, count):
    predicted = fit(KnnOptions(ranker=ranker), NEAREST_FIRST).predict(
        queries_of(on_circle(np.arange(count))), top=2
    )
    assert predicted.schema == PREDICTIONS
    assert predicted["query"].to_list() == sorted([*range(count)] * 2)


def random_corpus():
    draw = np.random.default_rng(0)
    tags = [[f"t{n}" for n in draw.choice(40, draw.integers(1, 4), False)] for _ in range(400)]
    return tags, *(draw.normal(size=(count, 8)).astype(np.float16) for count in (400, 60))


def test_frequency_agrees_with_a_plain_count_across_batches(monkeypatch):
    monkeypatch.setattr("tagdrift.methods.knn._NEIGHBOURS_AT_ONCE", 500)
    tags, vectors, queries = random_corpus()
    predicted = fit(KnnOptions(), history_of(tags, vectors)).predict(queries_of(queries), top=5)
    for position, query in enumerate(queries):
        nearest = np.linalg.norm(vectors.astype(float) - query, axis=1).argsort()[:20]
        votes = Counter(tag for post in nearest for tag in sorted(tags[post]))
        expected = [tag for tag, _ in votes.most_common(5)]  # ties stay in the order first met
        assert predicted.filter(query=position)["hashtag"].to_list() == expected


def test_both_distance_rankers_are_exact_on_quantised_shards():
    tags, vectors, queries = random_corpus()
    exact, quantised = history_of(tags, vectors), history_of(tags, vectors, exact_up_to=0)
    quantised.search._shards[0].nprobe = 1000

    def best_scores(ranker, history):
        return fit(KnnOptions(ranker=ranker), history).predict(queries_of(queries), 1)["score"]

    truth = best_scores("distance", exact)
    assert np.allclose(best_scores("exact-distance", quantised), truth, atol=1e-4)
    assert np.allclose(best_scores("distance", quantised), truth, atol=1e-4)
