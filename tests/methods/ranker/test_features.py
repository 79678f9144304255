"""The feature groups, and the arithmetic under them, against plain computations."""

import math
from collections import Counter
from itertools import pairwise
from typing import get_args

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from tagdrift.evaluation.evaluator import evaluate
from tagdrift.methods.interface import History, Queries
from tagdrift.methods.options import FeatureGroupName, LearnedOptions
from tagdrift.methods.ranker.candidates import FeatureExtractor
from tagdrift.methods.ranker.features import FEATURE_GROUPS
from tagdrift.methods.ranker.features.state import FeatureState
from tagdrift.methods.ranker.features.terms import TermIndex
from tagdrift.methods.ranking import fit
from tagdrift.methods.sparse import cells, top_cells
from tagdrift.pipeline.history import history_of
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.tables import load_posts, load_vectors
from tagdrift.weeks import Week, parse_weeks


@pytest.fixture(scope="module")
def history(learnt):
    return history_of(WorkspaceState(learnt), *parse_weeks("2021-W01..2021-W03"))


@pytest.fixture(scope="module")
def next_week(learnt):
    stored = learnt.week(Week("2021-W04")), INDEX.result(WorkspaceState(learnt), Week("2021-W04"))
    return load_posts(*stored), load_vectors(*stored)


def candidates_of(state, queries, groups=tuple(FEATURE_GROUPS)):
    (found,) = FeatureExtractor(state, groups, 20).map_batches(queries, lambda batch: batch)
    return found


def test_the_settings_name_every_feature_group():
    assert tuple(FEATURE_GROUPS) == get_args(FeatureGroupName)


@pytest.mark.parametrize("group", FEATURE_GROUPS)
def test_each_feature_group_can_rank_alone(history, next_week, group):
    predictor = fit(LearnedOptions(evidence=(group,)), history)
    assert evaluate(predictor, history, *next_week)["recall_at_5"] > 0.05
    unsigned = Queries.of(*next_week)[:1].anonymous()
    predicted = predictor.predict(unsigned, 5)
    assert len(predictor.evidence(unsigned, predicted)) == predicted.height <= 5


@pytest.mark.parametrize("worded", [100_000, 150])
def test_an_earlier_state_is_as_if_the_later_posts_had_never_been(
    history, next_week, worded, monkeypatch
):
    monkeypatch.setattr("tagdrift.methods.ranker.features.state.INDEXED_POSTS", worded)
    queries = Queries.of(*next_week)
    cut, whole = (
        candidates_of(state, queries)
        for state in (FeatureState(history).before(200), FeatureState(history.before(200)))
    )
    assert cut.pairs.equals(whole.pairs)
    np.testing.assert_allclose(cut.features, whole.features, atol=1e-5)
    assert np.isfinite(
        cut.features[:, [not name.endswith("since_last") for name in cut.feature_names]]
    ).all()


@pytest.mark.parametrize(
    ("text", "hashtag"),
    [
        ("Happy Valentine's Day, all", "valentinesday"),
        ("Deals on black_friday", "black_friday"),
        ("Große Straße gesperrt", "grossestrasse"),
        ("明日は東京五輪の開会式です", "東京五輪"),
        ("مبروك كأس العالم للجميع", "كأس_العالم"),
    ],
)
def test_a_hashtag_is_found_spelt_out_in_any_script(history, next_week, text, hashtag):
    posts = history.posts.with_columns(
        pl.col("hashtags").list.eval(pl.element().replace("sign1", hashtag))
    )
    queries = Queries.of(*next_week)[:1]
    queries = Queries(queries.posts.with_columns(text=pl.lit(text)), queries.vectors)
    found = candidates_of(FeatureState(History(posts, history.search)), queries, ["spelling"])
    is_spelt = found.features[:, found.feature_names.index("spelling.phrase")] > 0
    assert found.pairs.filter(is_spelt)["hashtag"].to_list() == [hashtag]


def test_wording_is_the_cosine_of_tf_idf_over_words_and_pairs():
    draw = np.random.default_rng(0)
    texts = [draw.choice(list("abcdefghijkl"), draw.integers(7)).tolist() for _ in range(40)]
    stored, asked = texts[:30], [*texts[30:], ["unseen", "a"]]

    def terms(words):
        return {*words, *pairwise([*words, None])}

    counts = Counter(term for words in stored for term in terms(words))

    def vector(words):
        weights = {term: math.log(32 / (1 + counts[term])) for term in terms(words)}
        return {term: idf / math.hypot(*weights.values()) for term, idf in weights.items()}

    expected = [
        [
            sum(weight * vector(post).get(term, 0) for term, weight in vector(query).items())
            for post in stored
        ]
        for query in asked
    ]
    index = TermIndex.of(pl.Series(stored))
    found = index.vectors(pl.Series(asked)) @ index.postings
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-5)


@pytest.mark.parametrize("density", [0.02, 0.9])
def test_top_cells_and_cells_agree_with_a_dense_table(density):
    table = sparse.random_array((30, 50), density=density, dtype=np.float32, format="csr", rng=0)
    dense, (rows, columns) = table.toarray(), top_cells(table, 3)
    best = {
        (row, column)
        for row in range(30)
        for column in dense[row].argsort()[-3:]
        if dense[row, column]
    }
    assert set(zip(rows, columns, strict=True)) == best
    assert (cells(table, rows, columns) == dense[rows, columns]).all()
