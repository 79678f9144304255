import asyncio
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import UTC, datetime

import pytest
from support.invented_posts import TOPICS, invent_posts, text_about
from support.workspaces import build, deliver

import tagdrift
from tagdrift.serving import loaded_window, questions
from tagdrift.serving.api.batcher import Batcher
from tagdrift.serving.requests import Answers, SuggestionRequest
from tagdrift.weeks import Week


def best(api, topic):
    response = api.post(
        "/suggest", json={"texts": [text_about(topic)], "min_score": 0}
    ).raise_for_status()
    return response.json()["results"][0]["suggestions"][0]["hashtag"]


def health_once(api, **wanted):
    deadline = time.monotonic() + 30
    while not wanted.items() <= (health := api.get("/health").json()).items():
        assert time.monotonic() < deadline, health
        time.sleep(0.02)
    return health


def test_it_answers_as_python_does(api, served_root):
    texts, authors = [text_about(1), "#bare", text_about(2) + " #topic2"], ["ann", None, "bo"]
    expected = tagdrift.open(served_root).suggest(texts, 2, authors)
    assert api.post("/suggest", json={"texts": texts, "top": 2, "authors": authors}).json() == {
        "results": [{"suggestions": list(map(asdict, result))} for result in expected],
        "ranker": "learned/2021-W02",
        "newest_post": "2021-01-11T01:20:00Z",
        "hashtag_rule": "x",
    }


def test_callers_at_once_each_get_their_own_answer(api):
    def ask(caller):
        topics, top = [(caller + n) % TOPICS for n in range(caller**2)], 1 + caller % 2
        question = {"texts": list(map(text_about, topics)), "top": top, "min_score": 0}
        results = [
            result["suggestions"]
            for result in api.post("/suggest", json=question).json()["results"]
        ]
        assert [(len(result), result[0]["hashtag"]) for result in results] == [
            (top, f"Topic{topic}") for topic in topics
        ]

    with ThreadPoolExecutor(12) as callers:
        list(callers.map(ask, range(12)))


def test_waiting_requests_share_a_pass_and_a_long_one_takes_turns():
    passes = []

    def answer(requests):
        passes.append([request.text for request in requests])
        return Answers([[text] for text in passes[-1]], "weighted", None)

    async def ask(*questions):
        batcher = Batcher(answer)
        calls = (batcher.answer(list(map(SuggestionRequest, texts))) for texts in questions)
        asked = list(map(asyncio.create_task, calls))
        await asyncio.sleep(0)
        with batcher.working(workers=1):
            return [answers.suggestions for answers in await asyncio.gather(*asked)]

    assert asyncio.run(ask(["long"] * 70, ["a"], ["b"])) == [[["long"]] * 70, [["a"]], [["b"]]]
    assert passes[0] == ["long"] * 64
    assert passes[1][:2] == ["a", "b"]


def test_health_names_the_weeks_and_says_that_they_are_stale(api, model):
    assert api.get("/health").json() == {
        "status": "stale",
        "weeks": ["2021-W01", "2021-W02"],
        "stale": True,
        "fitted": True,
        "encoder": str(model),
        "ranker": "learned/2021-W02",
        "newest_post": "2021-01-11T01:20:00Z",
        "live_posts": 0,
        "problem": None,
    }


def test_an_empty_workspace_is_served_from_its_first_week_to_its_last(workspace, start_api):
    api = start_api(workspace.root)
    assert api.get("/health").raise_for_status().json()["status"] == "empty"
    refused = api.post("/suggest", json={"texts": ["ba"]})
    assert refused.status_code == 503
    assert "No week is built" in refused.json()["detail"]

    last_week = Week.of(datetime.now(UTC)).shifted(-1)
    deliver(workspace, invent_posts(last_week, per_week=120))
    build(workspace)
    health_once(api, status="unfitted", weeks=[last_week], stale=False, fitted=False)
    assert best(api, 3) == "Topic3"

    shutil.rmtree(workspace.root / "weeks")
    health_once(api, status="empty")
    assert api.post("/suggest", json={"texts": ["ba"]}).status_code == 503


def test_no_request_fails_or_waits_while_a_week_comes_in(changing, start_api, monkeypatch):
    api = start_api(changing.root)
    load_history, loading, may_finish = (
        loaded_window.load_history,
        threading.Event(),
        threading.Event(),
    )

    def held_up(*arguments):
        loading.set()
        may_finish.wait()
        return load_history(*arguments)

    def ask_until_new():
        while (hashtag := best(api, 3)) != "New3":
            assert hashtag == "Topic3"

    monkeypatch.setattr(loaded_window, "load_history", held_up)
    rows = invent_posts("2021-W03", per_week=400)
    deliver(
        changing, [row | {"text": row["text"].replace("#Topic", "#New")} for row in rows], "b.csv"
    )
    build(changing)
    assert loading.wait(30)
    try:
        assert best(api, 3) == "Topic3"
    finally:
        with ThreadPoolExecutor(4) as callers:
            asking = [callers.submit(ask_until_new) for _ in range(4)]
            may_finish.set()
    assert [caller.exception() for caller in asking] == [None] * 4
    assert api.get("/health").json()["weeks"][-1] == "2021-W03"


def test_a_load_that_fails_keeps_the_old_weeks_and_shows(changing, start_api):
    api, settings = start_api(changing.root), changing.root / "tagdrift.toml"
    whole = settings.read_text()
    settings.write_text(whole + "[knn")
    health_once(api, status="failing", weeks=["2021-W01", "2021-W02"])
    assert "not valid TOML" in api.get("/health").json()["problem"]
    assert best(api, 3) == "Topic3"
    settings.write_text(whole + "[knn]\nweeks = 1\n")
    health_once(api, status="stale", weeks=["2021-W02"], problem=None)


def test_a_fault_in_a_library_quotes_no_text(api, monkeypatch, caplog, capfd):
    with monkeypatch.context() as patch:
        patch.setattr(questions, "as_posts", lambda requests, _: float(requests[0].text))
        response = api.post("/suggest", json={"texts": ["confidential"]})
    told = caplog.text + capfd.readouterr().err
    assert response.status_code == 500
    assert "ValueError" in told
    assert "confidential" not in told + response.text
    assert best(api, 3) == "Topic3"


@pytest.mark.parametrize("token", [None, "secret"])
def test_openapi_states_the_limits_and_the_token(served_root, start_api, token):
    document = start_api(served_root, token=token).get("/openapi.json").json()
    assert document["paths"].keys() == {
        "/suggest",
        "/trends",
        "/posts",
        "/metrics",
        "/health",
        "/erasures",
        "/erasures/{id}",
    }
    assert ("security" in document["paths"]["/suggest"]["post"]) == bool(token)
    texts = document["components"]["schemas"]["Question"]["properties"]["texts"]
    assert (texts["maxItems"], texts["items"]["maxLength"]) == (1_000, 25_000)
