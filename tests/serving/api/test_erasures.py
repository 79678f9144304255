import errno
import subprocess
import sys

import pytest
from support.invented_posts import invent_posts, text_about
from support.workspaces import build, deliver

from tagdrift.ledger.entries import pending_requests
from tagdrift.privacy.erasure.carry_out import finish_pending

SIGNED = {"Authorization": "Bearer secret"}
ID, UNKNOWN = "1363811206423248897", "/erasures/" + "0" * 32


@pytest.fixture
def signed(changing, start_api):
    api = start_api(changing.root, token="secret")
    api.headers.update(SIGNED)
    return api


def test_posts_stop_being_served_at_once_and_the_receipt_follows(changing, start_api):
    post = invent_posts("2021-W02")[0] | {"id": ID, "text": f"{text_about(1)} zu #Planted"}
    deliver(changing, [post], "planted.csv")
    build(changing)
    api = start_api(changing.root, token="secret")
    api.headers.update(SIGNED)
    text = post["text"].partition("#")[0]
    question = {"texts": [text], "authors": [post["author"]], "top": 100, "min_score": 0}
    assert "Planted" in api.post("/suggest", json=question).text

    queued = api.post("/erasures", json={"ids": [f"https://x.com/ann/status/{ID}"]})
    assert (queued.status_code, pending_requests(changing)) == (202, [queued.json()["id"]])
    assert "Planted" not in api.post("/suggest", json=question).raise_for_status().text
    assert api.get(queued.headers["Location"]).json()["outcome"] == "queued"
    finish_pending(changing, lambda *_: 0)
    done = api.get(queued.headers["Location"])
    assert (done.json()["outcome"], done.json()["posts"]) == ("erased", 1)
    assert ID not in done.text
    assert [api.get(path).status_code for path in (UNKNOWN, f"/erasures/{ID}")] == [404, 404]


@pytest.mark.parametrize(("token", "status"), [(None, 403), ("another", 401)])
def test_both_routes_always_need_the_token(changing, start_api, token, status):
    api = start_api(changing.root, token=token)
    for headers in ({}, SIGNED):
        assert api.post("/erasures", json={"ids": [ID]}, headers=headers).status_code == status
        for path in (UNKNOWN, UNKNOWN.replace("e", "%65")):
            assert api.get(path, headers=headers).status_code == status
    assert not pending_requests(changing)


def test_a_bad_body_erases_nothing_and_is_not_quoted(signed, changing):
    bodies = [
        {},
        {"ids": [int(ID)]},
        {"ids": ID},
        {ID: True},
        {"ids": [ID, " "]},
        {"ids": [ID, "1.36381120642325E+18"]},
        {"ids": [ID] * 10_001},
        {"authors": [ID] * 101},
        {"authors": [ID * 30]},
    ]
    for body in bodies:
        refused = signed.post("/erasures", json=body)
        assert refused.status_code == 422
        assert ID[1:12] not in refused.text
    assert not pending_requests(changing)


def test_the_queue_is_bounded(signed, monkeypatch):
    monkeypatch.setattr("tagdrift.serving.api.erasures.MAX_PENDING", 2)
    statuses = [signed.post("/erasures", json={"authors": ["ann"]}).status_code for _ in range(3)]
    assert statuses == [202, 202, 429]


def test_a_read_only_workspace_is_refused(signed, changing, monkeypatch):
    """As a mount would answer: the tests may run as root, whom file modes do not stop."""
    monkeypatch.setattr("os.access", lambda *_: False)
    assert signed.post("/erasures", json={"ids": [ID]}).status_code == 409
    assert signed.get(UNKNOWN).status_code == 409
    assert not pending_requests(changing)


@pytest.mark.parametrize(
    ("error", "status"), [(OSError(errno.EROFS, "Read-only"), 409), (ValueError(ID), 500)]
)
def test_a_fault_is_neither_quoted_nor_logged(signed, monkeypatch, caplog, capfd, error, status):
    def fail(*_):
        raise error

    monkeypatch.setattr("tagdrift.serving.api.erasures.queue", fail)
    failed = signed.post("/erasures", json={"ids": [ID]})
    assert failed.status_code == status
    assert ID not in failed.text + caplog.text + "".join(capfd.readouterr())


def test_the_api_does_not_import_prefect(environment):
    check = "import sys, tagdrift.serving.api.app; sys.exit('prefect' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], env=environment, check=True)
