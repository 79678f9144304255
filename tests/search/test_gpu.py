"""FAISS on a GPU gives what it gives on a CPU."""

import numpy as np
import pytest

faiss = pytest.importorskip("faiss")

from support import clusters  # noqa: E402

from tagdrift.search.gpu import is_usable  # noqa: E402
from tagdrift.search.neighbours import Search  # noqa: E402
from tagdrift.search.options import SearchOptions  # noqa: E402

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not is_usable("cuda"), reason="FAISS has no GPU"),
]
QUANTISE = SearchOptions(exact_up_to=100)


def test_a_cpu_serves_the_shards_that_a_gpu_trained(tmp_path):
    _, shards = clusters.saved_and_loaded(tmp_path, QUANTISE, device="cuda")
    assert isinstance(shards[0], faiss.IndexIVFPQFastScan)
    found = Search(shards, clusters.WEEKS, "cpu").nearest(clusters.QUERIES, clusters.K)
    assert clusters.agreement(found.posts) > 0.97


@pytest.mark.parametrize("post", [4000, 10_000])
def test_a_large_batch_is_searched_exactly(tmp_path, post):
    one_list = SearchOptions(exact_up_to=100, probe_share=0.001)  # at which a CPU would miss many
    search, _ = clusters.saved_and_loaded(tmp_path, one_list, device="cuda")
    found = search.before(post).nearest(np.tile(clusters.QUERIES, (3, 1)), clusters.K)
    true = np.sort(clusters.TRUE_DISTANCES[:, :post])[:, : clusters.K]
    np.testing.assert_allclose(found.distances, np.tile(true, (3, 1)), atol=1e-4)
