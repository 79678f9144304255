import pytest
from support.stand_ins import settings_for
from support.workspaces import configure, new_workspace
from support.x_jobs import x_jobs


@pytest.fixture
def x():
    with x_jobs() as jobs:
        yield jobs


@pytest.fixture
def workspace(tmp_path, model, server, stream, x):
    """In place of the usual one: every platform is a stand-in, and one week is served."""
    platforms = settings_for(server, stream) | {"x": {"url": x.url}, "attempts": 2}
    workspace = new_workspace(tmp_path / "workspace", model, platforms=platforms)
    return configure(workspace, knn__weeks=1, retrain__methods=[])
