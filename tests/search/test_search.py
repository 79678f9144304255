"""Invariant 6: search is checked against brute force, by the neighbours and not their count."""

import faiss
import numpy as np
import pytest
from support.clusters import (
    QUERIES,
    TRUE_DISTANCES,
    TRUE_NEIGHBOURS,
    WEEKS,
    K,
    agreement,
    saved_and_loaded,
)

from tagdrift.search.neighbours import MISSING, NarrowedSearch
from tagdrift.search.options import SearchOptions
from tagdrift.search.vectors import widened


@pytest.mark.parametrize(("shard_posts", "shards"), [(10_000, 3), (1000, 7)])
def test_exact_shards_find_the_true_neighbours_in_order(tmp_path, shard_posts, shards):
    search, built = saved_and_loaded(tmp_path, SearchOptions(shard_posts=shard_posts))
    assert [type(index) for index in built] == [faiss.IndexFlatL2] * shards
    found = search.nearest(QUERIES, K)
    assert agreement(found.posts) == 1
    np.testing.assert_allclose(found.distances, np.sort(TRUE_DISTANCES)[:, :K], atol=1e-5)


@pytest.mark.parametrize("shard_posts", [10_000, 1000])
def test_quantised_shards_find_nearly_all_of_them(tmp_path, shard_posts):
    options = SearchOptions(exact_up_to=100, shard_posts=shard_posts)
    search, built = saved_and_loaded(tmp_path, options)
    assert isinstance(built[0], faiss.IndexIVFPQFastScan)
    found = search.nearest(QUERIES, K)
    assert agreement(found.posts) > 0.97

    true = np.take_along_axis(TRUE_DISTANCES, found.posts, axis=1)
    np.testing.assert_allclose(found.distances, true, atol=1e-5)
    assert (np.diff(found.distances) >= 0).all()


def test_short_lists_are_padded_at_the_end_and_never_read_as_posts(tmp_path):
    search, _ = saved_and_loaded(tmp_path, SearchOptions(exact_up_to=100, probe_share=0.01))
    found = search.nearest(QUERIES, 2000)
    assert (found.posts[:, -1] == MISSING).all()
    assert ((found.posts == MISSING) == np.isinf(found.distances)).all()


def test_of_equal_posts_the_earlier_leads(tmp_path):
    search, _ = saved_and_loaded(tmp_path, SearchOptions(), weeks=[WEEKS[1], WEEKS[1]])
    assert search.nearest(WEEKS[1][3:4], 2).posts.tolist() == [[3, 10]]


@pytest.mark.parametrize("exact_up_to", [10_000, 0])
@pytest.mark.parametrize("post", [1200, 3000, 4000])
def test_an_earlier_search_finds_only_earlier_posts(tmp_path, exact_up_to, post):
    search, _ = saved_and_loaded(tmp_path, SearchOptions(exact_up_to=exact_up_to, probe_share=1))
    found = search.before(post).nearest(QUERIES, K).posts
    true = TRUE_DISTANCES[:, :post].argsort(axis=1)[:, :K]
    assert found.max() < post
    assert np.mean([np.isin(*rows) for rows in zip(true, found, strict=True)]) > 0.97


def test_vectors_are_found_across_weeks(tmp_path):
    search, _ = saved_and_loaded(tmp_path, SearchOptions())
    posts = np.array([0, 2999, 3000, 3007, 5506])
    assert (search.vectors(posts) == np.vstack(WEEKS)[posts]).all()


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_few_queries_get_what_they_would_in_a_batch(tmp_path, count):
    search, _ = saved_and_loaded(tmp_path, SearchOptions())
    assert search.nearest(QUERIES[:count], K).posts.tolist() == TRUE_NEIGHBOURS[:count].tolist()


def test_similarities_are_the_inner_products(tmp_path):
    search, _ = saved_and_loaded(tmp_path, SearchOptions())
    posts = np.random.default_rng(0).integers(5507, size=(len(QUERIES), 50))
    posts[::3, 20:] = posts[1] = MISSING
    true = np.take_along_axis(QUERIES.astype(float) @ np.vstack(WEEKS).T.astype(float), posts, 1)
    found = search.similarities(QUERIES, posts)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, np.where(posts == MISSING, -np.inf, true), atol=1e-6)
    assert search.similarities(QUERIES, posts[:, :0]).shape == (len(QUERIES), 0)


def test_widening_is_exact_for_every_finite_number():
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = every[np.isfinite(every)]
    assert widened(finite).tobytes() == finite.astype(np.float32).tobytes()


@pytest.mark.parametrize("post", [0, 4, 1000, 10_000])
def test_a_narrowed_search_is_one_of_the_kept_posts_alone(tmp_path, post):
    is_kept = np.random.default_rng(0).random(5507) < 0.3
    narrowed = NarrowedSearch(saved_and_loaded(tmp_path, SearchOptions())[0], is_kept).before(post)
    found = narrowed.nearest(QUERIES, K)
    true = TRUE_DISTANCES[:, is_kept][:, :post].argsort(axis=1)[:, :K]
    assert found.posts.tolist() == true.tolist()
    cosines = narrowed.similarities(QUERIES, found.posts)
    np.testing.assert_allclose(cosines, 1 - found.distances / 2, atol=2e-3)


def test_brute_force_finds_the_true_neighbours_whatever_the_shards(tmp_path, monkeypatch):
    monkeypatch.setattr("tagdrift.search.neighbours._POSTS_AT_ONCE", 1100)
    search, _ = saved_and_loaded(tmp_path, SearchOptions(exact_up_to=0, probe_share=0.001))
    assert agreement(search.nearest(QUERIES, K).posts) < 0.9
    assert search.brute_force(QUERIES, K).posts.tolist() == TRUE_NEIGHBOURS.tolist()
