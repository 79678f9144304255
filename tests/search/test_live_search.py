import numpy as np
import pytest
from support.clusters import QUERIES, WEEKS, saved_and_loaded

from tagdrift.search.live import LiveSearch
from tagdrift.search.options import SearchOptions


@pytest.mark.parametrize("cutoff", [0, 3, 250, 520])
def test_it_agrees_with_brute_force_wherever_the_live_posts_lie(tmp_path, cutoff):
    vectors, queries = WEEKS[0][:520], QUERIES[:20]
    is_live = np.append(np.random.default_rng(0).random(500) < 0.2, [True] * 20)
    built, _ = saved_and_loaded(tmp_path, SearchOptions(), [vectors[~is_live]])
    search = LiveSearch(built, vectors[is_live][:-20], is_live[:500])
    search.append(vectors[500:])
    products = queries.astype("f4") @ vectors.astype("f4").T
    distances = ((queries.astype("f4")[:, None] - vectors.astype("f4")) ** 2).sum(axis=2)
    found = search.before(cutoff).nearest(queries, 10)
    assert (found.posts == np.argsort(distances[:, :cutoff], axis=1)[:, :10]).all()
    assert (search.vectors(np.arange(520)) == vectors).all()
    expected = np.take_along_axis(products, found.posts, 1)
    np.testing.assert_allclose(search.similarities(queries, found.posts), expected, atol=1e-5)
