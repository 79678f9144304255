import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from starlette.testclient import TestClient

from tagdrift.service import prefect_server as busy


@pytest.mark.parametrize(("refusals", "status", "tries"), [(0, 200, 1), (2, 200, 3), (9, 503, 4)])
def test_a_request_that_finds_the_store_busy_is_sent_in_again(refusals, status, tries, monkeypatch):
    monkeypatch.setattr(busy, "_PAUSES", (0, 0, 0))
    bodies = []

    async def write(request):
        bodies.append(await request.body())
        if len(bodies) <= refusals:
            raise OSError("database is locked")
        return Response()

    app = Starlette(
        routes=[Route("/", write, methods=["POST"])],
        exception_handlers={Exception: lambda *_: Response(status_code=503)},
    )
    client = TestClient(busy.retried_when_busy(app), raise_server_exceptions=False)
    assert client.post("/", content=b"a week").status_code == status
    assert bodies == [b"a week"] * tries
