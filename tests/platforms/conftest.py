import pytest
from support.stand_ins import settings_for

from tagdrift.platforms.options import PlatformOptions


@pytest.fixture
def options(server, stream):
    return PlatformOptions(**settings_for(server, stream))


@pytest.fixture
def slept(monkeypatch):
    """The waits that the clients ask for, which pass at once."""
    waits = []
    monkeypatch.setattr("tagdrift.platforms.clients.connection.time.sleep", waits.append)
    return waits
