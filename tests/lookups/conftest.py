import pytest
from sources.platforms.stand_ins import server, settings_for, stream  # noqa: F401 (fixtures)
from workspaces import configure, new_workspace


@pytest.fixture
def workspace(tmp_path, model, server, stream):  # noqa: F811
    """In place of the usual one: every platform is a stand-in, and $100 may be spent."""
    platforms = settings_for(server, stream)
    workspace = new_workspace(tmp_path / "workspace", model, platforms=platforms)
    return configure(workspace, platforms__x__max_spend=100)
