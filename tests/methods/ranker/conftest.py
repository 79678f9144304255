import shutil

import pytest
from support.habits import posts_with_habits
from support.workspaces import build, deliver, new_workspace

from tagdrift.storage.workspace import Workspace


@pytest.fixture(scope="session")
def learnt(tmp_path_factory, model):
    """Four weeks of `posts_with_habits`, which no test may change."""
    workspace = new_workspace(tmp_path_factory.mktemp("learnt") / "w", model, retrain__methods=[])
    deliver(workspace, posts_with_habits("2021-W01..2021-W04"))
    build(workspace)
    return workspace


@pytest.fixture
def copy(learnt, tmp_path):
    return Workspace.open(shutil.copytree(learnt.root, tmp_path / "copy"))
