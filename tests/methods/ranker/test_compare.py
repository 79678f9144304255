import shlex
from pathlib import Path

import pytest
from support.erasing import erase
from support.invented_posts import text_about
from support.tiny_models import save_tiny_encoder
from support.workspaces import build, configure

import tagdrift
from tagdrift.encoders.transformer import TransformerEncoder
from tagdrift.neural.devices import has_turn_on_gpu
from tagdrift.pipeline import compare as job
from tagdrift.pipeline.stages.evaluate import score_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.baselines import train_encoder
from tagdrift.storage.locks import is_held
from tagdrift.weeks import Week, parse_weeks


@pytest.fixture
def compare(copy, tagdrift_command):
    return lambda *options: tagdrift_command("-w", copy.root, "compare", *options)


def mean_recall(workspace, method, weeks):
    scores = [
        score_of(WorkspaceState(workspace), Week(week), method).metrics["recall_at_5"]
        for week in weeks
    ]
    return pytest.approx(sum(scores) / len(scores), abs=1e-6)


def test_its_figures_are_those_that_a_switch_then_gives(copy, compare):
    (found,) = compare("--ranker", "frequency", "--weeks", "2021-W03..2021-W04", "--json").rows
    assert found["served"]["recall_at_5"]["knn"] == mean_recall(copy, "knn", found["weeks"])
    gap = found["difference"]["knn"]
    assert gap["low"] < gap["value"] < gap["high"] < 0
    assert shlex.split(found["switch"])[-3:] == ["run", "--ranker", "frequency"]

    build(switched := configure(copy, knn__ranker="frequency"))
    for method, recall in found["candidate"]["recall_at_5"].items():
        assert recall == mean_recall(switched, method, found["weeks"])


def test_nothing_served_changes_and_the_switch_encodes_nothing(
    copy, compare, tmp_path, monkeypatch
):
    other, settings = save_tiny_encoder(tmp_path / "other", seed=1), copy.root / "tagdrift.toml"

    def served():
        suggester = tagdrift.open(copy.root)
        return settings.read_text(), suggester.encoder, suggester.suggest([text_about(1)])

    before, result = served(), compare("--encoder", other, "--weeks", "2021-W04")
    assert "95% interval" in result.out
    assert f"run --encoder {other}" in result.out
    assert served() == before
    assert build(copy) == []

    monkeypatch.delattr(TransformerEncoder, "encode")
    assert build(configure(copy, encoder__model=str(other)))


def test_it_takes_its_turn_on_a_gpu(copy, compare, monkeypatch):
    turns, trial = [], job._trial

    def watched(side, week):
        turns.append(has_turn_on_gpu() and is_held(Path(copy.lock("gpu").lock_file)))
        return trial(side, week)

    monkeypatch.setattr("tagdrift.pipeline.stage.resolve_device", lambda _: "cuda")
    monkeypatch.setattr(job, "_trial", watched)
    assert compare("--ranker", "frequency", "--weeks", "2021-W04", "--json").rows
    assert turns == [True, True]


def test_weeks_that_the_candidate_was_trained_on_are_left_out(copy, compare, model):
    trainer = configure(copy, classifier={"model": str(model), "epochs": 1})
    folder = train_encoder(trainer, parse_weeks("2021-W02..2021-W03")).encoder_folder()
    assert compare("--encoder", folder, "--json").rows[0]["weeks"] == ["2021-W04"]
    assert (
        "after any that an encoder was trained on"
        in compare("--encoder", folder, "--weeks", "2021-W03").err
    )


def test_a_candidates_vectors_go_when_an_erasure_takes_its_model(copy, compare, model):
    trainer = configure(copy, classifier={"model": str(model), "epochs": 1})
    compare("--encoder", train_encoder(trainer, [Week("2021-W02")]).encoder_folder())
    last = copy.week(Week("2021-W04")).folder
    assert len(list(last.glob("*vectors-*"))) == 2 * 2  # of the posts, and of their drafts
    erase(copy, ["habit-2021-W02-0"], allow_costly=True)
    assert len(list(last.glob("*vectors-*"))) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "nothing to compare"),
        (["--ranker", "weighted", "--weeks", "2021-W01"], "No week of 2021-W01"),
        (["--encoder", "/no/such/model"], "/no/such/model"),
    ],
)
def test_a_mistake_is_named(compare, options, cause):
    result = compare(*options)
    assert (result.status, cause in result.err) == (1, True)
