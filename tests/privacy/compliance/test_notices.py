from datetime import timedelta

import pytest
from support.following import (
    WEEK,
    follow,
    hidden_ids,
    hydrate_dump,
    is_anywhere,
    on_bluesky,
    stored_ids,
)
from support.stand_ins import Jetstream, x_ids, x_post

from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.hiding import hidden
from tagdrift.ledger.requests import queue, receipt
from tagdrift.operations.prune import prune_weeks
from tagdrift.operations.sources import add_sources
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.platforms.clients.jetstream import parse_frame
from tagdrift.platforms.collector import save_events
from tagdrift.platforms.spool import scan_notices
from tagdrift.posts.reasons import RowCounts
from tagdrift.privacy.compliance.follow import Implausible, notices_are_due
from tagdrift.privacy.erasure.carry_out import carry_out
from tagdrift.sources.documents import decode

ANN, BEN, CAL, DAN = (f"did:plc:{name}" for name in ("ann", "ben", "cal", "dan"))
LATER = WEEK.start + timedelta(days=1)


@pytest.fixture(params=["collector", "/subscribe", "/xrpc/"])
def arrive(request, workspace, stream):
    """Reads the events so far: as the collector does, or as a dump of either version."""
    done = 0

    def arrive():
        nonlocal done
        frames = [
            Jetstream.frame(*numbered, request.param) for numbered in enumerate(stream.events, 1)
        ]
        if request.param == "collector":
            save_events(workspace, list(map(parse_frame, frames[done:])), RowCounts())
            hydrate_sources(workspace)
        else:
            hydrate_dump(workspace, map(decode, frames))
        done = len(frames)

    return arrive


def test_deletions_erase_and_suspensions_hide_until_they_end(workspace, stream, arrive):
    uris = [stream.post(WEEK.start, did, "k", f"by {did} #a") for did in (ANN, BEN, CAL, DAN)]
    arrive()
    stream.delete(LATER, ANN, "k")
    stream.account(LATER, BEN, "deleted")
    stream.account(LATER, CAL, "takendown")
    stream.account(LATER, DAN, "throttled")
    for number in range(200):
        stream.delete(LATER, "did:plc:stranger", f"k{number}")
        stream.account(LATER, f"did:plc:{number}", "deleted" if number % 2 else "deactivated")
    arrive()
    assert notices_are_due(workspace)
    follow(workspace)
    assert (stored_ids(workspace), hidden_ids(workspace)) == (set(uris[2:]), {uris[2]})
    assert not is_anywhere(workspace, uris[0])
    assert not is_anywhere(workspace, BEN)
    assert read_ledger(workspace).entries.height < 10
    assert not notices_are_due(workspace)

    stream.add(LATER + timedelta(hours=1), CAL, kind="account", account={"active": True})
    stream.post(LATER + timedelta(hours=1), BEN, "again", "once more #a")
    arrive()
    assert follow(workspace).restored == 1
    assert (stored_ids(workspace), hidden_ids(workspace)) == (set(uris[2:]), set())
    assert not is_anywhere(workspace, uris[0])
    assert scan_notices(workspace).collect().height < 410  # a dump that has grown is read again


def row(post_id, did=None):
    return {"id": post_id, "author_id": did, "time": WEEK.start.isoformat(), "text": "ba #a"}


@pytest.mark.parametrize("status", ["deleted", "takendown"])
def test_an_account_takes_no_other_files_row_of_the_same_number(workspace, stream, status):
    hydrate_dump(workspace, [row("17", ANN)], "a.jsonl")
    hydrate_dump(workspace, [row("17", BEN)], "b.jsonl")
    stream.account(LATER, ANN, status)
    hydrate_dump(workspace, stream.events)
    follow(workspace)
    assert is_anywhere(workspace, BEN)
    assert set(hidden(workspace)["author_id"]) == ({ANN} if status == "takendown" else set())

    stream.add(LATER + timedelta(hours=1), ANN, kind="account", account={"active": True})
    hydrate_dump(workspace, stream.events)
    follow(workspace)
    assert not hidden_ids(workspace)


def test_an_erased_account_takes_the_ids_that_name_it(workspace):
    hydrate_dump(workspace, [row(f"at://{did}/app.bsky.feed.post/k") for did in (ANN, BEN)])
    carry_out(workspace, queue(workspace, authors=[ANN]), lambda *_: 0)
    assert [is_anywhere(workspace, did) for did in (ANN, BEN)] == [False, True]


def test_a_deletion_still_reaches_a_pruned_week(workspace, stream):
    stream.post(WEEK.start, ANN, "k", "ba #a")
    hydrate_dump(workspace, stream.events, "first.jsonl")
    prune_weeks(workspace, [WEEK])
    stream.delete(WEEK.end, ANN, "k")
    hydrate_dump(workspace, stream.events[1:], "second.jsonl")
    assert notices_are_due(workspace)
    assert receipt(workspace, follow(workspace).request).weeks == [WEEK]
    assert not notices_are_due(workspace)


def test_an_account_that_is_seen_again_is_back(workspace, server, stream):
    (hidden,) = on_bluesky(workspace, server, 1)
    on_bluesky(workspace, server, 1, did=BEN)
    stream.account(LATER, ANN, "deactivated")
    stream.account(WEEK.start - timedelta(days=1), BEN, "deleted")  # and has posted since
    hydrate_dump(workspace, stream.events)
    assert (follow(workspace).erased, hidden_ids(workspace)) == (0, {hidden})

    record = server.bluesky_posts.pop(hidden)
    follow(workspace, "bluesky")
    assert "missing" not in scan_notices(workspace).collect()["status"]  # it has a reason
    server.bluesky_posts[hidden] = record
    assert follow(workspace, "bluesky").restored == 1
    assert not notices_are_due(workspace)


def test_the_messages_of_xs_streams(workspace, tmp_path, x):
    ids = x_ids(WEEK, 7)
    lines = [
        {"delete": {"status": {"id": 1, "id_str": ids[0]}, "timestamp_ms": "1614038400000"}},
        {"delete": {"status": {"id": int(ids[5])}}},
        {"delete": {"favorite": {"tweet_id_str": ids[2], "id": ids[2]}}},
        {"delete": ids[2]},
        {"status_withheld": {"id": int(ids[3]), "withheld_in_countries": ["DE"]}},
        {"user_protect": {"id": 9}},
    ]
    hydrate_dump(workspace, lines, "../../deletions.jsonl")
    add_sources(workspace, [str(tmp_path / "deletions.jsonl")])  # before the posts, and with none
    edited = {"id_str": ids[6], "entities": {}, "edit_history": {"edit_tweet_ids": ids[5:]}}
    edited |= {"text": "mended #a", "created_at": WEEK.start.isoformat()}
    hydrate_dump(workspace, [*map(x_post, ids[:4]), x_post(ids[4], author_id="9"), edited])
    follow(workspace)
    assert (stored_ids(workspace), hidden_ids(workspace)) == (set(ids[1:5]), set(ids[3:5]))
    assert not x.requests
    follow(workspace, "x")  # a job does not tell what is withheld
    assert hidden_ids(workspace) == {ids[3]}


def test_too_many_deletions_wait_for_a_person_whatever_is_run(workspace, x):
    ids = x_ids(WEEK, 20)
    hydrate_dump(
        workspace, [*map(x_post, ids), *({"delete": {"status": {"id": i}}} for i in ids[:12])]
    )
    assert isinstance(follow(workspace).stop, Implausible)
    assert isinstance(follow(workspace, "x").stop, Implausible)
    assert stored_ids(workspace) == set(ids)
    assert follow(workspace, max_share=0.6).erased == 12


def test_a_deletion_finds_a_post_that_is_stored_only_by_handle(workspace, stream):
    key = "3kabcdefg2h2k"
    stored = [("ann", key, None), ("ben", key, BEN), ("cal", "k", CAL), ("dan", "k", None)]
    uris = [f"at://{name}.example/app.bsky.feed.post/{record}" for name, record, _ in stored]
    rows = [
        row(uri, did) | {"author": f"{name}.example"}
        for uri, (name, _, did) in zip(uris, stored, strict=True)
    ]
    hydrate_dump(workspace, rows, "table.jsonl")
    stream.delete(LATER, ANN, key)
    stream.delete(LATER, CAL, "k")
    hydrate_dump(workspace, stream.events)
    assert follow(workspace).erased == 2
    assert stored_ids(workspace) == {uris[1], uris[3]}
    assert not notices_are_due(workspace)


def test_a_deletion_of_an_early_post_spares_a_row_of_that_number(workspace):
    early = row("17", ANN) | {"time": "2006-03-21T20:50:14Z"}
    hydrate_dump(workspace, [early, row("17", BEN), {"delete": {"status": {"id": 17}}}])
    assert follow(workspace).erased == 1
    assert [is_anywhere(workspace, did) for did in (ANN, BEN)] == [False, True]


def test_two_accounts_are_hidden_though_their_rows_share_a_number(workspace, stream):
    hydrate_dump(workspace, [row("17", ANN), row("17", BEN)], "table.jsonl")
    for did in (ANN, BEN):
        stream.account(LATER, did, "takendown")
        hydrate_dump(workspace, stream.events)
        assert follow(workspace).hidden == 1
    assert set(hidden(workspace)["author_id"]) == {ANN, BEN}
