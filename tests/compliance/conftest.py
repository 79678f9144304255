import pytest
from compliance.x_jobs import x_jobs
from sources.platforms.stand_ins import server, settings_for, stream  # noqa: F401 (fixtures)
from workspaces import configure, new_workspace


@pytest.fixture
def x():
    with x_jobs() as jobs:
        yield jobs


@pytest.fixture
def workspace(tmp_path, model, server, stream, x):  # noqa: F811
    """In place of the usual one: every platform is a stand-in, and one week is served."""
    platforms = settings_for(server, stream) | {"x": {"url": x.url}, "attempts": 2}
    workspace = new_workspace(tmp_path / "workspace", model, platforms=platforms)
    return configure(workspace, knn__weeks=1, retrain__methods=[])
