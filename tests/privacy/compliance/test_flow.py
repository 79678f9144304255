import json
from functools import partial
from unittest.mock import Mock

import pytest
from prefect import get_client
from support.following import WEEK, hydrate_dump, on_bluesky, stored_ids
from support.stand_ins import TOKEN, x_ids, x_post
from support.workspaces import build, configure

import tagdrift
from tagdrift.errors import SourceError, WorkspaceError
from tagdrift.flows.compliance import compliance, erase
from tagdrift.flows.update import update
from tagdrift.flows.week import build_week
from tagdrift.ledger.requests import queue, receipt
from tagdrift.pipeline.stages.filter import funnel_of
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.baselines import train_encoder
from tagdrift.privacy.compliance.follow import Implausible

IDS = x_ids(WEEK, 20)
RARE = "zu zo zi ze za"


@pytest.fixture
def built(orchestrated, monkeypatch):
    monkeypatch.setenv("TAGDRIFT_X_TOKEN", TOKEN)
    hydrate_dump(orchestrated, [x_post(IDS[0], text=f"{RARE} #Planted"), *map(x_post, IDS[1:])])
    build(orchestrated)
    return orchestrated


@pytest.fixture
def alerts(monkeypatch):
    sent = []
    for module in ("tasks.policy", "privacy.erasure.carry_out"):
        monkeypatch.setattr(f"tagdrift.{module}.send_alert", lambda _, alert: sent.append(alert))
    return sent


def is_suggested(workspace):
    (suggestions,) = tagdrift.open(workspace.root).suggest([RARE], top=100, min_score=0)
    return "Planted" in [suggestion.hashtag for suggestion in suggestions]


def test_only_the_platforms_named_are_asked_and_a_post_comes_back(
    built, server, x, tagdrift_command
):
    on_bluesky(built, server, 2)
    x.say("protected", IDS[0])
    assert "No platform was asked" in tagdrift_command("compliance").out
    assert not x.requests

    configure(built, compliance__platforms=["x"])
    _, row = tagdrift_command("compliance", "--json").rows
    assert (row["origin"], row["checked"], row["hidden"]) == ("x", 20, 1)
    assert not is_suggested(built)
    assert funnel_of(WorkspaceState(built), WEEK).dropped == {"hidden": 1}
    x.results.clear()
    compliance()
    assert is_suggested(built)
    assert server.connections == 0


def test_a_stop_alerts_and_holds_up_no_other_platform(built, server, x, alerts, tagdrift_command):
    configure(built, compliance__platforms=["x", "bluesky"])
    on_bluesky(built, server, 2)
    x.say("deleted", *IDS[:15])
    stopped = tagdrift_command("compliance")
    assert stopped.status == 1
    assert "15 of 20 posts" in stopped.err
    assert [alert.kind for alert in alerts] == ["compliance_stopped", "run_failed"]
    assert server.requests
    assert is_suggested(built)

    assert tagdrift_command("compliance", "--max-share", 0.75, "--json").rows[1]["erased"] == 15
    assert not is_suggested(built)
    with get_client(sync_client=True) as client:
        assert not [post_id for post_id in IDS if post_id in str(client.read_flow_runs())]


@pytest.mark.parametrize("is_served", [False, True])
def test_what_took_hours_is_not_deleted_unasked(built, model, x, alerts, is_served):
    built = configure(built, compliance__platforms=["x"], classifier__model=str(model))
    hydrate_dump(built, map(x_post, x_ids(WEEK, 60)[20:]), "more.jsonl")
    build(built)
    trained = train_encoder(configure(built, classifier__epochs=1), [WEEK]).encoder_folder()
    files = set(trained.rglob("*"))
    if is_served:
        hydrate_dump(built, map(x_post, x_ids(WEEK.shifted(1), 3)), "later.jsonl")
        build(configure(built, encoder__model=str(trained)))
    x.say("deleted", IDS[0])
    x.say("suspended", IDS[1])
    request = compliance()[1].request
    assert IDS[0] not in stored_ids(built)
    assert files == set(trained.rglob("*")) != set()
    assert receipt(built, request).outcome == "incomplete"
    assert [alert.kind for alert in alerts] == ["erasure_incomplete"]


def test_a_run_honours_a_file_of_deletions(built, tmp_path, tagdrift_command):
    path = tmp_path / "deletions.jsonl"
    path.write_text(json.dumps({"delete": {"status": {"id_str": IDS[0]}}}))
    assert tagdrift_command("run", path).status == 0
    assert stored_ids(built) == set(IDS[1:])
    assert not is_suggested(built)


def deliver_deletions(workspace, ids):
    lines = (json.dumps({"delete": {"status": {"id_str": post_id}}}) for post_id in ids)
    (workspace.root / "inbox/deletions.jsonl").write_text("\n".join(lines))


@pytest.mark.parametrize("flow", [compliance, partial(build_week, WEEK)])
def test_an_unreadable_file_fails_the_run_after_the_rest_is_acted_on(built, flow):
    deliver_deletions(built, IDS[:1])
    (built.root / "inbox/more-deletions.jsonl.gz").write_bytes(b"\x1f\x8b\x08 cut short")
    with pytest.raises(SourceError, match="more-deletions"):
        flow()
    assert stored_ids(built) == set(IDS[1:])


def test_deletions_that_were_not_acted_on_fail_a_run_after_it_has_built(built, alerts):
    deliver_deletions(built, IDS[:15])
    hydrate_dump(built, map(x_post, x_ids(WEEK.shifted(1), 3)), "later.jsonl")
    with pytest.raises(Implausible):
        update()
    assert INDEX.result(WorkspaceState(built), WEEK.shifted(1))


@pytest.mark.parametrize("flow", [compliance, update])
def test_an_erasure_that_cannot_be_finished_fails_the_run(built, alerts, monkeypatch, flow):
    request = queue(built, IDS[:1], origin="api")
    monkeypatch.setattr("tagdrift.privacy.erasure.rewrite.erase_rows", Mock(side_effect=OSError))
    with pytest.raises(WorkspaceError, match=request):
        flow()


def test_one_run_of_erase_carries_out_all_that_wait(built):
    requests = [queue(built, [post_id], origin="api") for post_id in (IDS[0], "5")]
    erase(requests[0])
    assert [receipt(built, request).outcome for request in requests] == [
        "erased",
        "nothing_matched",
    ]
