import os

import pytest
from support.isolation import CLEAN_ENVIRONMENT

pytest_plugins = ["support.stand_ins"]

# Few tests, but long ones. Started last, one would leave the other cores idle.
_SLOW_FILES = "browser", "planted_marks", "invariants", "compose", "cluster", "as_if_never_seen"


# The tests of these packages start no Prefect or MLflow, and build only the smallest workspaces.
_QUICK_FOLDERS = {"tests", "encoders", "evaluation", "methods", "platforms", "posts", "search"}
_QUICK_FOLDERS |= {"serving", "sources", "storage", "formats", "trends"}


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    places = {f"test_{name}": place for place, name in enumerate(_SLOW_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))
    for item in items:
        if item.path.parent.name in _QUICK_FOLDERS:
            item.add_marker(pytest.mark.quick)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The folder of a tiny encoder."""
    from support.tiny_models import save_tiny_encoder

    return save_tiny_encoder(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def small_forests():
    """For tests that fit dozens of rankers in this process, and only compare them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tagdrift.methods.ranker.model._TREES", 15)
        yield


@pytest.fixture
def workspace(tmp_path, model):
    """An empty workspace with the tiny encoder."""
    from support.workspaces import new_workspace

    return new_workspace(tmp_path / "workspace", model)


@pytest.fixture
def environment():
    """For a child process: the environment as it was before any test changed it."""
    return CLEAN_ENVIRONMENT | {"HF_HUB_OFFLINE": "1"}


@pytest.fixture(scope="session")
def prefect_url():
    """One real Prefect server, for the flows that run in this process."""
    from prefect.settings import get_current_settings
    from prefect.testing.utilities import prefect_test_harness

    from tagdrift.service.prefect_server import BATCHED_EVENTS

    os.environ |= BATCHED_EVENTS
    with prefect_test_harness(server_startup_timeout=180):
        yield get_current_settings().api.url


@pytest.fixture(scope="session")
def empty_mlflow_store(tmp_path_factory, model):
    """Made once and copied, as making one takes seconds."""
    from support.workspaces import new_workspace

    from tagdrift.tracking.store import embedded_store

    workspace = new_workspace(tmp_path_factory.mktemp("mlflow"), model)
    embedded_store(workspace)
    return workspace.state("mlflow")


@pytest.fixture
def tracked(workspace, empty_mlflow_store):
    """`workspace`, with its MLflow store made."""
    import shutil

    shutil.copytree(empty_mlflow_store, workspace.state("mlflow"))
    return workspace


@pytest.fixture
def orchestrated(tracked, prefect_url, monkeypatch):
    """`workspace`, as the one that flows and commands in this process work on."""
    monkeypatch.setenv("TAGDRIFT_WORKSPACE", str(tracked.root))
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    return tracked.save_settings(lambda _: {"prefect.api_url": prefect_url})


@pytest.fixture
def tagdrift_command(capfd):
    """Runs a command in this process, and returns its `status`, `out`, `err` and JSON `rows`."""
    from support.commands import run_in_process

    return lambda *arguments: run_in_process(capfd, arguments)
