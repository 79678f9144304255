"""Which index a week gets, and that it depends on the vectors alone."""

import faiss
import numpy as np
import pytest
from support.clusters import QUERIES, WEEKS, K, agreement, clustered, saved_and_loaded

from tagdrift.search.building import build_shards
from tagdrift.search.neighbours import Search
from tagdrift.search.options import SearchOptions
from tagdrift.search.shards import is_exact, read_shard

QUANTISE = SearchOptions(exact_up_to=0)


def scattered(count, dimension):
    vectors = np.random.default_rng(0).normal(size=(count, dimension))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)


def test_vectors_with_no_clusters_are_probed_more_widely(tmp_path):
    _, (easy, hard) = saved_and_loaded(tmp_path, QUANTISE, [WEEKS[0][:1500], scattered(1500, 24)])
    assert easy.nlist == hard.nlist
    assert 3 * easy.nprobe < hard.nprobe


def test_a_share_that_is_set_overrules_the_measured_one(tmp_path):
    options = SearchOptions(exact_up_to=0, probe_share=0.5)
    _, (shard,) = saved_and_loaded(tmp_path, options, [WEEKS[0]])
    assert shard.nprobe == shard.nlist / 2


def test_vectors_that_the_codes_cannot_tell_apart_get_an_exact_shard():
    draw = np.random.default_rng(0)
    # Far more groups than a code has values, each far tighter than a code's error.
    crowds = draw.normal(size=(40, 8)).repeat(200, axis=0) + 0.01 * draw.normal(size=(8000, 8))
    (shard,) = build_shards(crowds.astype(np.float16), QUANTISE, "cpu")
    assert is_exact(shard)


@pytest.mark.parametrize("vectors", [WEEKS[1].repeat(300, axis=0), scattered(81, 7)])
def test_equal_vectors_and_odd_shapes_are_quantised_in_silence(vectors, capfd):
    (shard,) = build_shards(vectors, QUANTISE, "cpu")
    assert not is_exact(shard)
    assert capfd.readouterr() == ("", "")


def test_the_same_vectors_give_the_same_bytes_on_any_number_of_threads():
    vectors, before, saved = clustered(6000, 5), faiss.omp_get_max_threads(), set()
    for threads in (1, 2, before):
        faiss.omp_set_num_threads(threads)
        saved |= {faiss.serialize_index(*build_shards(vectors, QUANTISE, "cpu")).tobytes()}
    assert len(saved) == 1


def test_a_saved_shard_with_8_bit_quantisation_is_served(tmp_path):
    vectors, index = np.vstack(WEEKS), faiss.index_factory(24, "IVF74,SQ8")
    index.train(vectors.astype(np.float32))
    index.add(vectors.astype(np.float32))
    faiss.write_index(index, str(tmp_path / "shard"))
    search = Search([read_shard(tmp_path / "shard", SearchOptions())], [vectors], "cpu")
    assert agreement(search.nearest(QUERIES, K).posts) > 0.97
    assert search.before(2000).nearest(QUERIES, K).posts.max() < 2000


def test_only_large_weeks_carry_the_version_of_the_quantised_index():
    assert SearchOptions().layout(50_000) == (50_000, 1_000_000)
    assert SearchOptions().layout(50_001) != (50_000, 1_000_000)


def test_a_shard_that_has_gone_is_told_from_a_damaged_one(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_shard(tmp_path / "shard", QUANTISE)
    saved = faiss.serialize_index(*build_shards(WEEKS[0], SearchOptions(), "cpu"))
    saved[:-5000].tofile(tmp_path / "shard")
    with pytest.raises(RuntimeError):
        read_shard(tmp_path / "shard", QUANTISE)
