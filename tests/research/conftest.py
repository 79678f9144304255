import pytest

from tagdrift.research.adaptation.run import adapt_and_repeat


@pytest.fixture(autouse=True)
def no_run_without_a_server(request, monkeypatch):
    """`change` and `adapt` do their work alone, unless the test has asked for Prefect."""
    if "orchestrated" not in request.fixturenames:
        monkeypatch.setattr("tagdrift.cli.adapt._as_a_run", adapt_and_repeat)
        monkeypatch.setattr("tagdrift.cli.change._as_a_run", lambda ours, _, __, find: find(ours))
