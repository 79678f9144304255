import pytest
from sources.platforms.stand_ins import server, settings_for, stream  # noqa: F401 (fixtures)

from tagdrift.sources.platforms.options import PlatformOptions


@pytest.fixture
def options(server, stream):  # noqa: F811
    return PlatformOptions(**settings_for(server, stream))


@pytest.fixture
def slept(monkeypatch):
    """The waits that the clients ask for, which pass at once."""
    waits = []
    monkeypatch.setattr("tagdrift.sources.platforms.connection.time.sleep", waits.append)
    return waits
