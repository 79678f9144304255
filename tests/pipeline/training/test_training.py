"""Each baseline learns the planted rule, from the posts that it may see and no others."""

import numpy as np
import polars as pl
import pytest
import torch
from support.invented_posts import TOPICS, invent_posts, text_about
from support.kills import kill_training
from support.workspaces import build, configure, deliver

from tagdrift.encoders.recipe import default_prompt
from tagdrift.errors import ModelError, RetrainingFailed
from tagdrift.evaluation import evaluator
from tagdrift.evaluation.splits import without_held_out
from tagdrift.methods import linear
from tagdrift.methods.classifier import Classifier
from tagdrift.methods.interface import Queries
from tagdrift.methods.options import LinearOptions
from tagdrift.neural import training
from tagdrift.neural.beam_search import beam_search
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.stages.retrain import RETRAIN
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.baselines import trained_model
from tagdrift.pipeline.training.store import wanted_model
from tagdrift.storage.tables import load_posts
from tagdrift.weeks import Week, parse_weeks

WEEKS = parse_weeks("2021-W01..2021-W03")
METHODS = ["linear", "classifier", "seq2seq"]
TEXTS = [text_about(topic) for topic in range(TOPICS)]


def train(workspace, method, **arguments):
    return trained_model(workspace, workspace.settings.baselines[method], WEEKS, **arguments)


def suggestions(predictor, texts, top=5):
    found = predictor.predict(Queries(pl.DataFrame({"text": texts}), np.empty((0, 0))), top)
    lists = found.group_by("query", maintain_order=True).agg("hashtag", "score")
    assert lists["query"].to_list() == list(range(len(texts)))
    assert all(scores == sorted(scores, reverse=True) for scores in lists["score"].to_list())
    return lists["hashtag"].to_list()


def posts_of(workspace):
    state = WorkspaceState(workspace)
    return pl.concat(load_posts(workspace.week(week), FILTER.result(state, week)) for week in WEEKS)


def tagged(rows):
    posts = pl.DataFrame(rows, schema=["text", "hashtag"], orient="row")
    return posts.select("text", hashtags=pl.concat_list("hashtag"))


@pytest.mark.parametrize(
    ("method", "family"),
    [
        ("linear", None),
        ("classifier", None),
        ("classifier", "bart"),
        ("seq2seq", "bart"),
        ("seq2seq", "t5"),
    ],
)
def test_a_baseline_learns_the_rule_and_gives_five_distinct_hashtags(
    built, writers, method, family
):
    if family:
        built = configure(built, **{f"{method}__model": str(writers[family])})
    model = train(built, method)
    *found, for_nonsense = suggestions(model.predictor, [*TEXTS, "ꙮ"])
    assert [names[0] for names in found] == [f"topic{topic}" for topic in range(TOPICS)]
    assert all(len(set(names)) == len(names) == 5 for names in [*found, for_nonsense])
    assert model.manifest.weeks == WEEKS
    assert train(built, method).manifest.built_at == model.manifest.built_at
    if method != "linear":
        losses = [loss for _, loss in model.manifest.loss_curve]
        assert np.mean(losses[-5:]) < 0.7 * np.mean(losses[:5])
    if method == "seq2seq":
        written = {name for names in suggestions(model.predictor, TEXTS, top=30) for name in names}
        assert written - set(posts_of(built)["hashtags"].explode())


def test_the_encoders_prompt_is_trained_with_and_stays_with_the_model(built):
    before = wanted_model(WorkspaceState(built), built.settings.classifier, WEEKS)
    trained = train(configure(built, encoder__prompt="ba be ", classifier__epochs=1), "classifier")
    network = trained.predictor
    assert network.tokenize(pl.Series(["bo"])) == [network.tokenizer("ba be bo").input_ids]
    assert default_prompt(trained.encoder_folder()) == "ba be "
    prompted = built.with_settings({"classifier.epochs": built.settings.classifier.epochs})
    assert wanted_model(WorkspaceState(prompted), prompted.settings.classifier, WEEKS) != before


def test_linear_reads_scripts_without_spaces_and_solves_large_samples_in_parts(monkeypatch):
    monkeypatch.setattr(linear, "_POSTS_PER_PART", 3)
    rain = ["今日は雨が降る", "明日も雨が降りそう", "雨が降って寒い"]
    cats = ["うちの猫がかわいい", "子猫がかわいすぎる", "かわいい猫を見た"]
    posts = tagged([(text, "天気") for text in rain] + [(text, "ねこ") for text in cats])
    model = linear.Linear.fit(posts, LinearOptions())
    assert suggestions(model, ["また雨が降った", "黒猫かわいい"], top=1) == [["天気"], ["ねこ"]]


def test_linear_copes_with_posts_that_share_no_word():
    model = linear.Linear.fit(tagged([("one", "b"), ("two", "b"), ("three", "a")]), LinearOptions())
    assert suggestions(model, ["four"]) == [["b", "a"]]


def test_the_sample_is_bounded(built):
    assert train(configure(built, linear__max_posts=70), "linear").manifest.posts == 70


@pytest.mark.parametrize("method", METHODS)
def test_no_test_post_reaches_training(built, method):
    """Changing the later week, the held-out posts and their duplicates changes no weight."""
    built = configure(built, classifier__epochs=1, seq2seq__epochs=1)
    rows = invent_posts("2021-W01..2021-W04")
    held_out = set(without_held_out(posts_of(built), 0.2)[1]["id"])
    first_week = [row for row in rows[:40] if row["id"] in held_out]
    assert first_week
    later = rows[90]["created_at"]
    copies = [row | {"id": f"copy-{row['id']}", "created_at": later} for row in first_week]

    def weights(mark):
        secret = held_out | {row["id"] for row in [*rows[120:], *copies]}
        marked = [
            row | {"text": row["text"] + mark} if row["id"] in secret else row
            for row in rows + copies
        ]
        deliver(built, marked)
        build(built)
        return train(built, method, held_out=0.2).manifest

    before, after = weights(""), weights(" ba be #leak")
    assert before.fingerprint != after.fingerprint
    assert before.files == after.files  # named for their contents


def test_the_best_epoch_is_kept_and_validation_posts_are_not_trained_on(built, monkeypatch):
    states, validated, trained = [], set(), set()
    scores = iter([0.2, 0.9, 0.4])
    prepare, predict = Classifier.prepare, Classifier.predict

    def noting_prepare(self, posts):
        trained.update(posts["text"])
        prepare(self, posts)

    def noting_predict(self, queries, top):
        validated.update(queries.posts["text"])
        states.append(self.network["head"].weight.detach().clone())
        return predict(self, queries, top)

    monkeypatch.setattr(Classifier, "prepare", noting_prepare)
    monkeypatch.setattr(Classifier, "predict", noting_predict)
    monkeypatch.setattr(evaluator, "metrics", lambda _: {"recall_at_5": next(scores)})
    model = train(built, "classifier")
    assert model.manifest.best_step == model.manifest.validation_curve[1][0]
    kept = model.predictor.network["head"].weight
    assert [torch.equal(kept, state) for state in states] == [False, True, False]
    assert validated
    assert validated == set(posts_of(built)["text"]) - trained


@pytest.mark.parametrize("method", ["classifier", "seq2seq"])
def test_a_killed_training_resumes_to_the_same_weights(built, monkeypatch, method):
    built = configure(built, seq2seq__epochs=2)
    unbroken = train(built, method).manifest
    steps = kill_training(monkeypatch, at=13)
    with pytest.raises(KeyboardInterrupt):
        train(built, method, force=True)
    resumed = train(built, method, force=True)
    assert steps[11:15] == [11, 12, 12, 13]
    assert resumed.manifest.files == unbroken.files
    assert resumed.manifest.loss_curve == unbroken.loss_curve
    store = built.model(resumed.name)
    assert {path.name for path in store.folder.iterdir()} == {
        "model.json",
        ".model.spare",
        *store.data_files(),
    }


def test_divergence_is_an_error_and_leaves_nothing(built, monkeypatch):
    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(ModelError, match="diverged"):
        train(configure(built, seq2seq__learning_rate=1e4), "seq2seq")
    assert not [name for name in built.model_names() if name.startswith("seq2seq")]


def test_a_full_gpu_is_a_failure_of_that_method_alone(built, monkeypatch):
    def too_large(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(training._Trainer, "take_step", too_large)
    with pytest.raises(RetrainingFailed, match="batch_size"):
        RETRAIN.run(built, Week("2021-W04"), methods=["classifier"])


def test_a_model_of_the_wrong_kind_is_refused(built, model):
    with pytest.raises(ModelError, match="cannot be used as the seq2seq baseline"):
        train(configure(built, seq2seq__model=str(model)), "seq2seq")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("method", ["classifier", "seq2seq"])
def test_a_model_trained_on_the_gpu_predicts_on_the_cpu(built, method):
    assert train(built, method).manifest.device != "cpu"
    model = train(configure(built, device="cpu"), method)
    found = suggestions(model.predictor, TEXTS, top=1)
    assert found == [[f"topic{topic}"] for topic in range(TOPICS)]


@pytest.mark.parametrize("family", ["bart", "t5"])
def test_beam_search_scores_are_the_models_own(built, writers, family):
    built = configure(built, seq2seq__model=str(writers[family]), seq2seq__epochs=3)
    network = train(built, "seq2seq").predictor
    rows = network.tokenize(pl.Series([TEXTS[0], TEXTS[1][:5]]))
    for row, found in zip(
        rows, beam_search(network.model, network.inputs(rows), 7, 16), strict=True
    ):
        assert len({beam.tokens for beam in found}) == 7
        for beam in found:
            labels = torch.tensor([beam.tokens[1:]])
            loss = network.model(**network.inputs([row]), labels=labels).loss.item()
            assert beam.log_probability == pytest.approx(-loss * labels.numel(), abs=1e-3)
