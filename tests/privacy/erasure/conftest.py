import shutil

import pytest
from support.erasing import SECRET
from support.invented_posts import invent_posts
from support.workspaces import build, deliver, new_workspace

from tagdrift.storage.workspace import Workspace


@pytest.fixture(scope="session")
def _built(tmp_path_factory, model):
    workspace = new_workspace(tmp_path_factory.mktemp("erasure") / "w", model)
    deliver(workspace, [*invent_posts("2021-W01..2021-W03"), SECRET])
    build(workspace)
    return workspace


@pytest.fixture
def built(_built, tmp_path):
    """Three weeks, with `SECRET` in the second."""
    return Workspace.open(shutil.copytree(_built.root, tmp_path / "built"))
