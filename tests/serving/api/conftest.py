import shutil
from contextlib import ExitStack

import pytest
from support.api_server import running
from support.invented_posts import invent_posts
from support.workspaces import build, deliver, new_workspace

from tagdrift.storage.workspace import Workspace


@pytest.fixture(scope="session")
def served_root(tmp_path_factory, model):
    """A workspace with 2021-W01 and 2021-W02 built, which no test may change."""
    workspace = new_workspace(tmp_path_factory.mktemp("served"), model)
    deliver(workspace, invent_posts("2021-W01..2021-W02", per_week=80))
    build(workspace)
    return workspace.root


@pytest.fixture
def changing(served_root, tmp_path):
    return Workspace.open(shutil.copytree(served_root, tmp_path / "changing"))


@pytest.fixture(scope="module")
def api(served_root):
    """A client of a real server with the default settings."""
    with running(served_root) as client:
        yield client


@pytest.fixture
def start_api(monkeypatch):
    """Starts a server on a workspace, with `[api]` settings, and returns its client."""
    monkeypatch.setattr("tagdrift.serving.api.background.REFRESH_SECONDS", 0.05)
    with ExitStack() as stack:
        yield lambda root, **settings: stack.enter_context(running(root, **settings))
