import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from tagdrift.service.hosting import same_origin_only, signed_in_only

HERE = "http://127.0.0.1:4200"


async def greet(websocket):
    await websocket.accept()
    await websocket.send_text("hello")


APP = Starlette(
    routes=[
        Route("/{path:path}", lambda _: PlainTextResponse("hello"), methods=["GET", "POST"]),
        WebSocketRoute("/events", greet),
    ]
)
GUARDED = TestClient(same_origin_only(APP), base_url=HERE)


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("POST", {}, 200),
        ("POST", {"origin": HERE}, 200),
        ("POST", {"origin": "https://proxy.test", "sec-fetch-site": "same-origin"}, 200),
        ("GET", {"host": "localhost:9000"}, 200),
        ("GET", {"host": "[::1]:4200"}, 200),
        ("GET", {"sec-fetch-site": "same-site", "sec-fetch-dest": "document"}, 200),
        ("POST", {"sec-fetch-site": "same-site", "sec-fetch-dest": "document"}, 403),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"}, 403),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"}, 403),
        ("POST", {"origin": "http://127.0.0.1:3000"}, 403),
        ("POST", {"origin": "null"}, 403),
    ],
)
def test_who_is_served(method, headers, status):
    assert GUARDED.request(method, "/", headers=headers).status_code == status


def test_only_our_own_pages_open_a_websocket_or_frame_us():
    events = "ws://127.0.0.1:4200/events"
    with GUARDED.websocket_connect(events, headers={"origin": HERE}) as websocket:
        assert websocket.receive_text() == "hello"
    foreign = {"origin": "http://127.0.0.1:3000"}
    with pytest.raises(WebSocketDisconnect), GUARDED.websocket_connect(events, headers=foreign):
        pass
    assert GUARDED.get("/").headers["x-frame-options"] == "SAMEORIGIN"


def test_with_a_password_any_name_is_served_but_still_no_other_origin():
    app = same_origin_only(signed_in_only(APP, "tagdrift:sésame"))
    client, auth = TestClient(app, base_url="http://mlflow.test"), ("tagdrift", "sésame")
    assert client.get("/", auth=auth).status_code == 200
    assert client.get("/health").status_code == 200
    assert client.get("/").status_code == 401
    assert client.get("/", auth=("tagdrift", "guess")).status_code == 401
    assert client.post("/", auth=auth, headers={"origin": HERE}).status_code == 403
