import json

import pytest
from pydantic import ValidationError

from tagdrift.serving.api.messages import MAX_BODY_BYTES
from tagdrift.serving.options import ApiOptions

QUESTION = {"texts": ["ba be"]}
JSON = {"Content-Type": "application/json"}
FRIEND, STRANGER = "https://app.example", "https://other.example"

BAD_BODIES = {
    "too large": (" " * MAX_BODY_BYTES + "{}", 413, "2,097,152 bytes"),
    "too many texts": ({"texts": ["ba"] * 1_001}, 422, "at most 1000"),
    "a long text": ({"texts": ["ba", "x" * 25_001]}, 422, "`texts.1`"),
    "a long author": (QUESTION | {"authors": ["x" * 501]}, 422, "`authors.0`"),
    "too few authors": (QUESTION | {"authors": []}, 422, "as many `authors`"),
    "top too low": (QUESTION | {"top": 0}, 422, "`top`"),
    "top too high": (QUESTION | {"top": 101}, 422, "100"),
    "top not a number": (QUESTION | {"top": float("nan")}, 422, "`top`"),
    "one text": ({"texts": "ba"}, 422, "list"),
    "a misspelt field": ({"text": "ba"}, 422, "`texts`"),
    "a long unknown field": (QUESTION | {"x" * 100_000: 1}, 422, "not permitted"),
    "half a character as a field": (QUESTION | {"\ud83d": 1}, 422, "string"),
    "nested": ({"texts": [["ba"]]}, 422, "`texts.0`"),
    "nested deep": ('{"texts":' + "[" * 500_000 + "]" * 500_000 + "}", 400, "parsing"),
    "cut short": ('{"texts": ["' + "x" * 100_000, 422, "not JSON"),
    "empty": ("", 422, "required"),
}


@pytest.mark.parametrize(("body", "status", "cause"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_body_gets_a_short_reason(api, body, status, cause):
    content = body if isinstance(body, str) else json.dumps(body)
    response = api.post("/suggest", content=content, headers=JSON)
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert len(response.content) < 200


def test_a_chunked_body_is_counted(api):
    def padded(size):
        yield json.dumps(QUESTION).encode().ljust(size)

    assert api.post("/suggest", content=padded(MAX_BODY_BYTES), headers=JSON).status_code == 200
    assert api.post("/suggest", content=padded(MAX_BODY_BYTES + 1), headers=JSON).status_code == 413


def test_a_request_at_the_limits_is_answered(api):
    texts = ["ba " * 8_333 + "b", "cut emoji \ud83d", *["be"] * 998]
    response = api.post(
        "/suggest", content=json.dumps({"texts": texts, "top": 100, "min_score": 0}), headers=JSON
    )
    assert [bool(result["suggestions"]) for result in response.json()["results"]] == [True] * 1_000


def test_past_the_requests_in_hand_it_says_to_come_back(api, monkeypatch):
    monkeypatch.setattr("tagdrift.serving.api.guard.MAX_REQUESTS_AT_ONCE", 1)
    assert [api.post("/suggest", json=QUESTION).status_code for _ in range(2)] == [200, 200]
    monkeypatch.setattr("tagdrift.serving.api.guard.MAX_REQUESTS_AT_ONCE", 0)
    response = api.post("/suggest", json=QUESTION)
    assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
    assert api.get("/health").status_code == 200


def test_only_the_token_opens_suggest(served_root, start_api):
    api = start_api(served_root, token="secret")
    for given in [
        b"",
        b"Bearer",
        b"Bearer secre",
        b"Bearer secrets",
        b"Basic secret",
        b"Bearer \xe9",
    ]:
        response = api.post("/suggest", json=QUESTION, headers={"Authorization": given})
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    signed = {"Authorization": "bearer secret", "Host": "tags.example"}
    assert api.post("/suggest", json=QUESTION, headers=signed).status_code == 200

    def told(headers):
        health = api.get("/health", headers=headers).raise_for_status().json()
        return {name for name, value in health.items() if value}

    assert told(signed) == {
        "status",
        "weeks",
        "stale",
        "fitted",
        "ranker",
        "newest_post",
        "encoder",
    }
    assert told({}) == {"status", "weeks", "stale", "fitted", "ranker", "newest_post"}
    assert told({"Host": "tags.example"}) == {"status"}


@pytest.mark.parametrize("origin", [STRANGER, "null", "http://127.0.0.1:1"])
def test_another_origin_can_neither_read_nor_ask(api, origin):
    headers = {"Origin": origin}
    for response in (
        api.get("/health", headers=headers),
        api.post("/suggest", json=QUESTION, headers=headers),
        api.post("/suggest", content=json.dumps(QUESTION), headers=headers),
        api.options("/suggest", headers=headers | {"Access-Control-Request-Method": "POST"}),
    ):
        assert response.status_code in (400, 403)
        assert "Access-Control-Allow-Origin" not in response.headers


@pytest.mark.parametrize("kind", ["", "text/plain", "application/x-www-form-urlencoded"])
def test_a_post_that_needs_no_preflight_is_refused(api, kind):
    response = api.post("/suggest", content=json.dumps(QUESTION), headers={"Content-Type": kind})
    assert response.status_code == 415


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:80", 200), ("[::1]:80", 200), ("other.example", 403), ("localhost.example", 403)],
)
def test_a_rebound_name_is_refused(api, host, status):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert api.get("/health", headers=headers).status_code == status
    assert api.post("/suggest", json=QUESTION, headers=headers).status_code == status


def test_an_allowed_origin_may_ask_and_read_refusals(served_root, start_api):
    api = start_api(served_root, token="secret", allowed_origins=["https://App.example:443/"])
    preflight = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type",
    }
    friend, signed = {"Origin": FRIEND}, {"Authorization": "Bearer secret"}
    for response, status in [
        (api.options("/suggest", headers=friend | preflight), 200),
        (api.post("/suggest", json=QUESTION, headers=friend | signed), 200),
        (api.post("/suggest", json=QUESTION, headers=friend), 401),
    ]:
        assert response.status_code == status
        assert response.headers["Access-Control-Allow-Origin"] == FRIEND
    stranger = {"Origin": STRANGER} | signed
    assert api.post("/suggest", json=QUESTION, headers=stranger).status_code == 403


@pytest.mark.parametrize("origin", ["*", "null", "app.example", "https://app.example/page"])
def test_an_origin_is_named_in_full(origin):
    with pytest.raises(ValidationError, match="each origin in full"):
        ApiOptions(allowed_origins=[origin])
