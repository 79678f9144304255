from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from support.following import (
    WEEK,
    follow,
    hidden_ids,
    hydrate_dump,
    on_bluesky,
    on_mastodon,
    stored_ids,
)
from support.stand_ins import DROP, mastodon_status
from support.workspaces import build, configure

from tagdrift.pipeline.stages.filter import funnel_of
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.privacy.compliance.follow import Implausible


@pytest.fixture
def next_day(monkeypatch):
    """Moves the clock of the re-checks on."""
    clock = SimpleNamespace(at=datetime.now(UTC))
    clock.now = lambda _zone: clock.at
    monkeypatch.setattr("tagdrift.privacy.compliance.follow.datetime", clock)
    return lambda days=1: setattr(clock, "at", clock.at + timedelta(days=days))


def test_a_missing_post_is_erased_only_after_enough_days_of_answers(workspace, server, next_day):
    workspace = configure(workspace, compliance__missing_days=2)
    gone, back, *_ = uris = on_bluesky(workspace, server, 4)
    records = {uri: server.bluesky_posts.pop(uri) for uri in (gone, back)}
    for _same_day in range(3):
        follow(workspace, "bluesky")
    assert hidden_ids(workspace) == {gone, back}

    next_day(60)
    server.script = [DROP, (503, {}, {})]
    assert "Bluesky failed" in follow(workspace, "bluesky").stop.cause
    next_day()
    server.bluesky_posts[back] = records[back]
    assert follow(workspace, "bluesky").restored == 1
    assert (stored_ids(workspace), hidden_ids(workspace)) == (set(uris), {gone})

    next_day()
    del server.bluesky_posts[back]  # its count starts again
    follow(workspace, "bluesky")
    assert (stored_ids(workspace), hidden_ids(workspace)) == (set(uris) - {gone}, {back})


@pytest.mark.parametrize(
    ("platform", "replies"),
    [
        ("bluesky", [(200, {}, {})]),
        ("bluesky", [(200, {"posts": [{}]}, {})]),
        ("bluesky", [(400, {"error": "InvalidRequest"}, {})] * 3),
        ("bluesky", [(403, {}, {})]),
        ("mastodon", [(200, {"error": "Maintenance"}, {})]),
        ("mastodon", [(404, b"<html>This domain is for sale", {})] * 3),
        ("mastodon", [(404, {}, {}), *[(401, {"error": "Log in"}, {})] * 2]),
        ("mastodon", [(410, {"error": "Gone"}, {})]),
        ("mastodon", [(502, b"", {})] * 2),
    ],
)
def test_a_reply_that_says_nothing_hides_nothing(workspace, server, platform, replies):
    (on_bluesky if platform == "bluesky" else on_mastodon)(workspace, server, 2)
    server.script = list(replies)
    assert follow(workspace, platform).checked == 0
    assert not server.script
    assert not hidden_ids(workspace)


@pytest.mark.parametrize("has_batches", [True, False])
def test_mastodon_hides_what_is_missing_or_no_longer_public(
    workspace, server, next_day, has_batches
):
    workspace = configure(workspace, compliance__missing_days=1)
    server.has_batches = has_batches
    uris = on_mastodon(workspace, server, 3)
    local = mastodon_status(f"127.0.0.1:{server.server_port}", 4, WEEK.start)
    hydrate_dump(workspace, [local], "local.jsonl")
    del server.statuses["1"]
    if has_batches:
        server.statuses["2"]["visibility"] = "private"
    else:
        server.statuses["2"]["account"]["indexable"] = False
    report = follow(workspace, "mastodon")
    assert (report.checked, report.unanswered, hidden_ids(workspace)) == (3, 1, set(uris[:2]))
    assert "'4'" not in str(server.requests)  # the guard against private addresses holds
    next_day()
    assert follow(workspace, "mastodon").erased == 1
    assert hidden_ids(workspace) == {uris[1]}


def test_the_window_goes_first_and_older_weeks_take_turns(workspace, server):
    workspace = configure(workspace, compliance__max_requests=3)
    weeks = [WEEK.shifted(number) for number in range(4)]
    uris = {
        week: on_bluesky(workspace, server, 25 if week > weeks[2] else 30, week) for week in weeks
    }
    runs = []
    for _ in range(4):
        server.requests.clear()
        follow(workspace, "bluesky")
        runs.append([uri for _, query, _ in server.requests for uri in query["uris"]])
    turns = (weeks[2], weeks[1], weeks[0], weeks[2])
    assert runs == [uris[weeks[3]] + uris[week] for week in turns]


def test_a_window_past_the_budget_is_covered_in_turn_and_starves_no_other(workspace, server):
    workspace = configure(workspace, compliance__max_requests=4)
    uris = on_bluesky(workspace, server, 10) + on_bluesky(workspace, server, 150, WEEK.shifted(1))
    for _ in range(2):
        follow(workspace, "bluesky")
    assert len(server.requests) == 8
    assert {uri for _, query, _ in server.requests for uri in query["uris"]} == set(uris)


def test_requests_that_are_repeated_count_against_the_budget(workspace, server):
    server.has_batches = False
    on_mastodon(workspace, server, 20)
    follow(configure(workspace, compliance__max_requests=5), "mastodon")
    assert len(server.requests) == 5


def test_an_implausible_share_changes_nothing_until_it_is_allowed(workspace, server, next_day):
    workspace = configure(workspace, compliance__missing_days=1)
    uris = on_bluesky(workspace, server, 30)
    for uri in uris[:15]:
        del server.bluesky_posts[uri]
    for _ in range(2):
        next_day()
        stop = follow(workspace, "bluesky").stop
        assert isinstance(stop, Implausible)
        assert "--max-share 0.5`" in stop.remedy
    assert not hidden_ids(workspace)
    assert follow(workspace, "bluesky", max_share=0.5).hidden == 15
    next_day()
    assert isinstance(follow(workspace, "bluesky").stop, Implausible)
    assert stored_ids(workspace) == set(uris)


def test_shards_outside_the_window_are_dropped_until_a_run_needs_them(workspace, server):
    weeks = [WEEK.shifted(number) for number in range(3)]
    uris = [on_bluesky(workspace, server, 8, week) for week in weeks]
    build(workspace)
    commit = {"operation": "delete", "collection": "app.bsky.feed.post", "rkey": f"{WEEK}-000"}
    hydrate_dump(workspace, [{"did": "did:plc:ann", "time_us": 1, "commit": commit}])
    del server.bluesky_posts[uris[1][0]], server.bluesky_posts[uris[2][0]]
    report = follow(workspace, "bluesky")
    assert (report.erased, report.hidden, report.to_rebuild) == (1, 2, weeks[2:])
    assert [bool(INDEX.result(WorkspaceState(workspace), week)) for week in weeks] == [
        False,
        False,
        True,
    ]
    build(workspace)
    state = WorkspaceState(workspace)
    assert [INDEX.result(state, week).posts for week in weeks] == [7, 7, 7]
    assert funnel_of(state, weeks[1]).dropped == {"hidden": 1}
