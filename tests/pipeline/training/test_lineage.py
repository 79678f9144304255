"""A model that starts from a trained encoder has seen that encoder's posts."""

import pytest
from support.erasing import erase
from support.invented_posts import invent_posts
from support.workspaces import configure

from tagdrift.errors import ModelError
from tagdrift.neural import training
from tagdrift.pipeline.training.baselines import train_encoder
from tagdrift.weeks import parse_weeks

EARLY, LATE = parse_weeks("2021-W01..2021-W02"), parse_weeks("2021-W03..2021-W04")
AN_EARLY_POST = invent_posts("2021-W01")[0]["id"]


@pytest.fixture
def ancestor(built):
    return train_encoder(configure(built, classifier__epochs=1), EARLY)


@pytest.fixture
def inheriting(built, ancestor):
    return configure(built, classifier__model=built.portable(ancestor.encoder_folder()))


def at_second_step(monkeypatch, happen):
    take_step = training._Trainer.take_step

    def interrupted(run, label):
        if run.progress.step == 1:
            happen()
        take_step(run, label)

    monkeypatch.setattr(training._Trainer, "take_step", interrupted)


def encoder_files(workspace):
    return list(workspace.root.glob("models/encoder-*/*"))


def test_an_erasure_takes_the_checkpoint_of_a_descendant(inheriting, monkeypatch):
    def kill():
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    at_second_step(monkeypatch, kill)
    with pytest.raises(KeyboardInterrupt):
        train_encoder(inheriting, LATE)
    assert "checkpoint.json" in [path.name for path in encoder_files(inheriting)]
    erase(inheriting, [AN_EARLY_POST], allow_costly=True)
    assert not encoder_files(inheriting)


def test_a_descendant_under_way_is_not_finished_after_an_erasure(inheriting, monkeypatch):
    at_second_step(monkeypatch, lambda: erase(inheriting, [AN_EARLY_POST], allow_costly=True))
    with pytest.raises(ModelError):
        train_encoder(inheriting, LATE)
    assert not encoder_files(inheriting)


def test_a_descendant_is_still_found_once_its_ancestor_has_been_trained_again(inheriting, model):
    train_encoder(inheriting, LATE)
    workspace = configure(inheriting, classifier__model=str(model), classifier__seed=1)
    train_encoder(workspace, EARLY)
    erase(workspace, [AN_EARLY_POST], allow_costly=True)
    assert not encoder_files(workspace)


def test_training_again_spares_an_encoder_that_the_study_compares(built, ancestor):
    compared = [built.portable(ancestor.encoder_folder())]
    train_encoder(configure(built, study__encoders=compared, classifier__seed=1), EARLY)
    assert ancestor.encoder_folder().exists()
