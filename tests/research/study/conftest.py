import shutil

import pytest
from support.drifting_posts import drifting_posts, run_study
from support.tiny_models import save_tiny_seq2seq
from support.workspaces import build, configure, deliver, new_workspace

from tagdrift.storage.workspace import Workspace


@pytest.fixture(scope="session")
def bart(tmp_path_factory):
    return save_tiny_seq2seq(tmp_path_factory.mktemp("bart"), "bart")


@pytest.fixture(scope="session")
def tiny_settings(model, bart):
    training = {"batch_size": 16}
    return {
        "retrain__methods": [],
        "classifier": {"model": str(model), "epochs": 4, "learning_rate": 0.002, **training},
        "seq2seq": {"model": str(bart), "epochs": 12, "learning_rate": 0.01, **training},
        "study": {"held_out": 0.2, "neighbours": [3]},
    }


@pytest.fixture(scope="session")
def drifted(tmp_path_factory, model, tiny_settings):
    """Two built buckets, not to be written to."""
    workspace = new_workspace(tmp_path_factory.mktemp("drifted") / "w", model, **tiny_settings)
    deliver(workspace, drifting_posts())
    build(workspace)
    return workspace


@pytest.fixture(scope="session")
def finished(drifted, tmp_path_factory):
    """A copy of `drifted` after a study of every method, and the study's results."""
    workspace = Workspace.open(shutil.copytree(drifted.root, tmp_path_factory.mktemp("done") / "w"))
    return workspace, run_study(workspace, ["classifier", "seq2seq"])


@pytest.fixture
def unstudied(drifted, tmp_path):
    return Workspace.open(shutil.copytree(drifted.root, tmp_path / "unstudied"))


@pytest.fixture
def studied(finished, tmp_path):
    return Workspace.open(shutil.copytree(finished[0].root, tmp_path / "studied"))


@pytest.fixture
def served(orchestrated, drifted, tiny_settings):
    """The weeks of `drifted`, in the workspace that commands work on."""
    for name in ("encoders", "inbox", "sources", "weeks"):
        shutil.copytree(drifted.root / name, orchestrated.root / name, dirs_exist_ok=True)
    return configure(orchestrated, **tiny_settings)
