import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.invented_posts import invent_new_topics, text_about
from support.running import eventually
from support.workspaces import configure

import tagdrift
from tagdrift.serving.follower import Follower
from tagdrift.storage import store

TOKEN = {"Authorization": "Bearer secret"}
LIVE = invent_new_topics("2021-W03")


@pytest.fixture
def api(changing, start_api):
    return start_api(changing.root, token="secret")


def send(api, posts):
    return api.post("/posts", json={"posts": posts}, headers=TOKEN)


def ask(api, text):
    return api.post("/suggest", json={"texts": [text], "min_score": 0}, headers=TOKEN).json()


def metrics_of(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def test_two_servers_suggest_what_one_was_sent_and_know_their_recall(api, changing, start_api):
    other = start_api(changing.root, token="secret")
    sent = send(api, [*LIVE, {"id": "x", "text": "ba"}, 7])
    assert sent.status_code == 202
    assert sent.json() == {
        "kept": 40,
        "dropped": {"no_hashtag": 1, "malformed": 1},
        "dropped_posts": [
            {"index": 40, "reason": "no_hashtag", "detail": None},
            {"index": 41, "reason": "malformed", "detail": "Expected `object`, got `int`"},
        ],
    }
    answer = ask(api, text_about(11))
    assert "Topic11" in [found["hashtag"] for found in answer["results"][0]["suggestions"]]
    assert answer["newest_post"] == "2021-01-18T00:40:00Z"
    eventually(lambda: ask(other, text_about(11)) == answer, pause=0.02)
    assert api.get("/health").json()["live_posts"] == 40

    ask(api, "")
    eventually(lambda: metrics_of(api)[("tagdrift_post_recall_at_5_count",)] == 40)
    metrics = metrics_of(api)
    # Each of the eight new hashtags is missed at its first use, unless a post sees itself.
    assert 0.3 < metrics[("tagdrift_recall_at_5",)] < 0.9
    assert metrics["tagdrift_requests_total", "/posts", "202"] == 1
    assert metrics["tagdrift_request_duration_seconds_count", "/suggest"] == 2
    assert metrics["tagdrift_posts_total", "no_hashtag"] == 1
    assert metrics[("tagdrift_empty_answer_ratio",)] == 0.5
    assert metrics[("tagdrift_newest_post_age_seconds",)] > 5 * 365 * 86_400


def test_callers_at_once_each_get_their_own_answer(api):
    with ThreadPoolExecutor(8) as callers:
        replies = list(
            callers.map(lambda n: send(api, [LIVE[n // 2], *[{}] * n]).json(), range(16))
        )
    assert [reply["dropped"].get("no_id", 0) for reply in replies] == list(range(16))
    assert sum(reply["kept"] for reply in replies) == 8 == api.get("/health").json()["live_posts"]


def test_posts_are_refused_with_the_cause(api, changing, start_api, monkeypatch):
    assert send(start_api(changing.root), LIVE).status_code == 403
    assert api.post("/posts", json={"posts": LIVE}).status_code == 401
    assert "at most 1000" in send(api, [{}] * 1_001).json()["detail"]

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(store.checksums, "write_document", full)
        assert send(api, LIVE).status_code == 507
    assert api.get("/health").json()["live_posts"] == 0

    monkeypatch.setattr("tagdrift.serving.api.writing.os.access", lambda *_: False)
    assert send(api, LIVE).status_code == 409
    tagdrift.open(changing.root).add(LIVE)
    eventually(lambda: api.get("/health").json()["live_posts"] == 40, pause=0.02)


def test_without_runs_the_oldest_live_posts_are_left_out(changing, start_api):
    api = start_api(configure(changing, knn__window_posts=48).root, token="secret")
    send(api, LIVE + [{"id": str(number), "text": "ba"} for number in range(50)])
    eventually(lambda: api.get("/health").json()["status"] == "behind", pause=0.02)
    health = api.get("/health", headers=TOKEN).json()
    assert (health["live_posts"], health["newest_post"]) == (22, "2021-01-18T00:40:00Z")
    assert "tagdrift up" in health["problem"]


def test_a_killed_server_has_lost_no_post_that_it_accepted(changing):
    command = [sys.executable, "-m", "tagdrift", "-w", changing.root, "serve", "--port", "0"]
    environment = os.environ | {"TAGDRIFT_API__TOKEN": "secret"}
    accepted, numbers = [], count()

    def feed(api):
        with suppress(httpx.TransportError):
            while True:
                number = next(numbers)
                post = {"id": f"fed-{number}", "text": f"ba {number} #Fed"}
                accepted.append(send(api, [post]).raise_for_status() and post["id"])

    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr if "The API is at" in line).split()[-1]
            api, feeders = (
                httpx.Client(base_url=url, trust_env=False, timeout=60),
                ThreadPoolExecutor(),
            )
            for _ in range(3):
                feeders.submit(feed, api)
            eventually(lambda: len(accepted) > 20, pause=0.01)
        finally:
            server.kill()
    feeders.shutdown()
    api.close()
    served = Follower(changing.root).current().posts.answerer.history.posts["id"]
    assert set(accepted) <= set(served)
    assert served.is_unique().all()
