import pytest
from support.stand_ins import settings_for
from support.workspaces import configure, new_workspace


@pytest.fixture
def workspace(tmp_path, model, server, stream):
    """In place of the usual one: every platform is a stand-in, and $100 may be spent."""
    platforms = settings_for(server, stream)
    workspace = new_workspace(tmp_path / "workspace", model, platforms=platforms)
    return configure(workspace, platforms__x__max_spend=100)
