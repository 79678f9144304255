"""What every method of the registry must do, under its own protocol and with tiny models."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.invented_posts import invent_posts
from support.tiny_models import save_tiny_seq2seq
from support.workspaces import build, deliver, new_workspace

from tagdrift.evaluation.evaluator import EvaluationSet, FittedMethod, score
from tagdrift.evaluation.protocols import Backtest
from tagdrift.methods.interface import PREDICTIONS, Queries
from tagdrift.methods.ranker.model import RankerModel
from tagdrift.methods.ranking import ranking
from tagdrift.methods.registry import BASELINES, METHODS
from tagdrift.pipeline.history import history_before, history_of
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.stages.fit import ranker_through, stored_ranker, training_examples
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.baselines import trained_model
from tagdrift.pipeline.windows import window_before
from tagdrift.weeks import Week

WEEK = Week("2021-W05")
FLOOR = "most_common"  # which reads no text


@dataclass
class Case:
    name: str
    fitted: FittedMethod
    loaded: FittedMethod  # from what the workspace has stored of it

    def predict(self, queries, top=5):
        return self.loaded.predictor.predict(queries, top)


@pytest.fixture(scope="module")
def state(tmp_path_factory, model):
    bart = save_tiny_seq2seq(tmp_path_factory.mktemp("bart"))
    workspace = new_workspace(
        tmp_path_factory.mktemp("contract") / "w",
        model,
        retrain__methods=[],
        classifier={"model": str(model), "epochs": 3, "batch_size": 16, "learning_rate": 0.002},
        seq2seq={"model": str(bart), "epochs": 10, "batch_size": 16, "learning_rate": 0.01},
    )
    deliver(workspace, invent_posts(f"2021-W01..{WEEK}", per_week=56))
    build(workspace)
    return WorkspaceState(workspace)


@pytest.fixture(scope="module")
def next_week(state):
    week = history_of(state, WEEK)
    vectors = week.search.vectors(np.arange(week.posts.height)).astype(np.float16)
    return EvaluationSet.sample(week.posts, vectors, limit=24)


@pytest.fixture(scope="module", params=METHODS)
def case(request, state):
    name, method, options = request.param, METHODS[request.param], state.methods[request.param]
    window = window_before(state, WEEK, options)
    earlier = history_before(state, WEEK, options)
    if options.is_trained:
        saved, save = [], method.predictor_class.save
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                method.predictor_class,
                "save",
                lambda self, to: saved.append(self) or save(self, to),
            )
            loaded = trained_model(state.workspace, options, window).predictor
        seen = earlier.hashtags["hashtag"]
        return Case(name, FittedMethod(saved[-1], seen), FittedMethod(loaded, seen))
    assert stored_ranker(state, window[-1]).is_fitted
    history = history_before(state, WEEK, options, and_its_own=method.sees_own_week)
    models = (
        RankerModel.fit(training_examples(state, window[-1])),
        ranker_through(state, window[-1]),
    )
    backtests = (
        Backtest(ranking(options, history, model, method.predictor_class), earlier.posts)
        for model in models
    )
    return Case(name, *(backtest.under(method.protocol) for backtest in backtests))


def assert_are_rankings(predicted, queries, top):
    assert predicted.schema == PREDICTIONS
    assert predicted["query"].is_sorted()
    lists = predicted.group_by("query", maintain_order=True).agg("hashtag", "score")
    assert lists["query"].to_list() == list(range(len(queries)))
    for _, hashtags, scores in lists.iter_rows():
        assert len(set(hashtags)) == len(hashtags) <= top
        assert scores == sorted(scores, reverse=True)
        assert np.isfinite(scores).all()


def test_it_learns_the_planted_rule(case, next_week):
    (result,) = score([case.loaded], next_week)
    assert (result.metrics["recall_at_1"] > 0.7) == (case.name != FLOOR)


@pytest.mark.parametrize("top", [1, 5, 40])
def test_it_gives_at_most_top_distinct_hashtags_best_first(case, next_week, top):
    assert_are_rankings(case.predict(next_week.queries, top), next_week.queries, top)


def test_unknown_words_and_authors_still_get_hashtags(case, next_week):
    known, texts = next_week.queries[:3], pl.Series(["ꙮ", "zzzqqq xxyyzz", "今日は晴れです"])
    unknown = Queries(known.posts.with_columns(text=texts, author=pl.lit("nobody")), known.vectors)
    assert_are_rankings(case.predict(unknown), unknown, 5)


def test_no_queries_get_no_rows(case, next_week):
    assert_frame_equal(case.predict(next_week.queries[:0]), PREDICTIONS.to_frame())


def test_an_answer_does_not_depend_on_its_batch(case, next_week):
    (together,), (alone,) = (score([case.loaded], next_week, size) for size in (None, 1))
    assert_frame_equal(together.predictions, alone.predictions, abs_tol=1e-4)


def test_saving_and_loading_changes_no_answer(case, next_week):
    fitted, loaded = score([case.fitted, case.loaded], next_week)
    assert_frame_equal(fitted.predictions, loaded.predictions)


def test_every_method_that_needs_no_training_is_scored_every_week(state):
    assert scores_of(state, WEEK).keys() == METHODS.keys() - BASELINES
