"""The state behind the features, and the loops under it, against plain computations."""

from collections import defaultdict
from itertools import pairwise

import lightgbm
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.habits import posts_with_habits
from support.histories import history_of_rows, vectors_of

from tagdrift.errors import UsageError
from tagdrift.methods.cutoffs import LIVE
from tagdrift.methods.interface import Queries
from tagdrift.methods.options import LearnedOptions
from tagdrift.methods.ranker.candidates import FeatureExtractor
from tagdrift.methods.ranker.state.feature_state import FeatureState, Total
from tagdrift.methods.ranker.state.inverted_index import InvertedIndex
from tagdrift.methods.ranker.state.tokens import word_lists
from tagdrift.methods.ranker.state.uses import HALF_LIVES
from tagdrift.methods.ranker.state.vectors import Quantised
from tagdrift.methods.ranker.trees import MOST_LEAVES, Trees
from tagdrift.posts.hashtags import HOLE

ROWS = [
    row
    | {
        "author": row["author"] if place % 5 else None,
        "text": f"ba #Inner{place % 3} {row['text']}",
    }
    for place, row in enumerate(posts_with_habits("2021-W01..2021-W03", per_week=50))
]
SEEDED = settings(derandomize=True, deadline=None, max_examples=25)


@pytest.fixture(scope="module")
def history():
    return history_of_rows(ROWS)


def described(state, history):
    """Every post's candidates and their features, as of a minute before it."""
    queries = Queries.of(history.posts, vectors_of(history.posts["text"])).as_of(LIVE)
    options = LearnedOptions()
    batches = FeatureExtractor(state, history.search, options).map_batches(
        queries, options.evidence, lambda found: found
    )
    names = [name for found in batches for name in found.names(np.arange(len(found.queries)))]
    return names, np.hstack([found.features for found in batches])


@SEEDED
@given(st.sets(st.integers(1, len(ROWS) - 1), max_size=12))
def test_state_that_is_appended_in_any_batches_equals_state_built_at_once(history, cuts):
    grown = FeatureState()
    for first, end in pairwise([0, *sorted(cuts), len(ROWS)]):
        grown.append(history.posts[first:end], history.search.vectors(np.arange(first, end)))
    (names, features), (wanted, theirs) = (
        described(state, history) for state in (grown, FeatureState.of(history))
    )
    assert names == wanted
    assert np.array_equal(features, theirs)
    assert np.isfinite(features).all()


@SEEDED
@given(
    st.lists(st.lists(st.integers(-40, 40) | st.integers(-(2**63), 2**63 - 1)), max_size=30),
    st.integers(0, 30),
)
def test_an_inverted_index_is_a_dictionary_of_lists(batches, limit):
    index, expected = InvertedIndex(), defaultdict(list)
    for value, keys in enumerate(batches):
        index.append(keys, [value] * len(keys))
        for key in set(keys):
            expected[key] += [value] * (value < limit)
    asked = [*expected, 41]
    rows, entries = index[asked].before(limit).flat()
    assert [entries[rows == row].tolist() for row in range(len(asked))] == [
        expected[key] for key in asked
    ]


def test_more_entries_than_a_place_can_number_are_refused(monkeypatch):
    monkeypatch.setattr("tagdrift.methods.ranker.state.inverted_index._MOST_ENTRIES", 500)
    with pytest.raises(UsageError, match="6 million posts"):
        InvertedIndex().append(np.arange(1_000), np.arange(1_000))


def test_running_totals_are_sums_over_the_earlier_uses(history):
    state, cutoff = FeatureState.of(history), np.array([120], np.int32)
    hashtag = np.array([state.hashtags.numbers["topic3"]], np.int32)
    (last,) = state.uses.of(hashtag, cutoff).last
    users = history.posts.with_row_index()[:120].filter(pl.col("hashtags").list.contains("topic3"))
    ages = state.days[users["index"][-1]] - state.days[users["index"]]
    totals = state.uses.totals[last]
    np.testing.assert_allclose(
        totals[: len(HALF_LIVES)], np.exp2(-ages[:, None] / HALF_LIVES).sum(0), 1e-4
    )
    assert totals[Total.USES] == users.height
    assert totals[Total.AUTHORS] == users["author"].drop_nulls().n_unique()


def test_stored_words_keep_their_hashes_whatever_the_libraries():
    def fnv(word):
        value = 0xCBF29CE484222325
        for letter in word:
            value = (value ^ ord(letter)) * 0x100000001B3 % 2**64
        return (value ^ value >> 32) % 2**32

    expected = list(map(fnv, ["acao", HOLE, ",", "@ann"]))
    assert word_lists(pl.Series(["Ação #now, @Ann https://t.co/a", ""])).to_list() == [expected, []]
    assert word_lists(pl.Series([""])).dtype == pl.List(pl.UInt32)


def test_quantised_cosines_are_near_the_exact_ones():
    vectors = np.random.default_rng(0).normal(size=(40, 256))
    unit, quantised = vectors / np.linalg.norm(vectors, axis=1)[:, None], Quantised.of(vectors)
    np.testing.assert_allclose(quantised.products(quantised), unit @ unit.T, atol=0.003)
    starts, ends = np.array([0, 30], np.int32), np.array([3, 40], np.int32)
    first, second = quantised.scan(quantised[:2], starts, ends)
    np.testing.assert_allclose(first[:3], unit[2::-1] @ unit[0], atol=0.003)
    np.testing.assert_allclose(second, unit[:29:-1] @ unit[1], atol=0.003)
    assert (first[3:] < -1).all()


@pytest.mark.parametrize("least_in_a_leaf", [2, 5_000], ids=["full trees", "no split"])
def test_trees_give_what_lightgbm_gives(least_in_a_leaf):
    draw = np.random.default_rng(0)
    features = draw.integers(-3, 9, (3_000, 6)).astype(np.float32) / 7
    labels = np.sin(features @ draw.normal(size=6)) > draw.normal(size=3_000) / 2
    parameters = {
        "objective": "binary",
        "num_leaves": MOST_LEAVES,
        "verbosity": -1,
        "min_data_in_leaf": least_in_a_leaf,
    }
    booster = lightgbm.train(
        parameters | {"num_threads": 1}, lightgbm.Dataset(features, labels), 20
    )
    found = Trees(booster.model_to_string()).log_odds(np.ascontiguousarray(features.T))
    np.testing.assert_allclose(found, booster.predict(features, raw_score=True), atol=1e-5)
