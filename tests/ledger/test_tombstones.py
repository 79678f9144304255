"""Posts and accounts under each of their names, in look-up caches and collected files too."""

import json

import polars as pl
import pytest
from support.erasing import erase
from support.forensics import files_with
from support.id_lists import deliver_ids, look_up, outcomes
from support.stand_ins import settings_for, x_ids, x_post
from support.workspaces import configure

from tagdrift.ledger.requests import tombstones_for
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.stages.filter import funnel_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.privacy.erasure.carry_out import finish_pending
from tagdrift.tracking.purge import purge_mlflow
from tagdrift.weeks import Week

WEEK = Week("2021-W08")
POST, KEY = "app.bsky.feed.post", "3kabcdefg2h2k"
ROWS = pl.DataFrame(
    [
        ("1363000000000000123", "Ann", "7"),
        ("7", "ben", "8"),
        (f"at://did:plc:ann/{POST}/first", "ann.example", "did:plc:ann"),
        (f"at://did:plc:ben/{POST}/first", "ben.example", "did:plc:ben"),
        (f"at://did:plc:cal/{POST}/{KEY}", None, "did:plc:cal"),
        ("https://toot.example/users/ann/statuses/55", "ann@toot.example", None),
        ("https://other.example/users/ann/statuses/55", "ann@other.example", None),
    ],
    schema=["id", "author", "author_id"],
    orient="row",
)


@pytest.mark.parametrize(
    ("ids", "authors", "row"),
    [
        ([" '1363000000000000123"], [], 0),
        (["https://mobile.twitter.com/Ann/status/1363000000000000123?s=20"], [], 0),
        (["7"], [], 1),
        ([], ["7"], 0),
        ([], ["@aNN"], 0),
        ([], ["https://x.com/ann"], 0),
        (["https://bsky.app/profile/Ann.Example/post/first"], [], 2),
        (["https://bsky.app/profile/did:plc:ben/post/first"], [], 3),
        ([f"https://bsky.app/profile/cal.example/post/{KEY}"], [], 4),
        (["https://Toot.example/@ann/55"], [], 5),
        ([], ["https://toot.example/@Ann"], 5),
    ],
)
def test_a_name_matches_its_row_and_no_other(workspace, ids, authors, row):
    assert tombstones_for(workspace, ids, authors).matches(ROWS).arg_true().to_list() == [row]


def test_a_handle_stands_for_its_account_under_any_name(workspace):
    def arrive(name, *accounts):
        lines = [f"{name}{n},2021-02-23,{account},ba{n} #x" for n, account in enumerate(accounts)]
        header = "id,created_at,author,author_id,text"
        (workspace.root / "inbox" / f"{name}.csv").write_text("\n".join([header, *lines]))
        assert not hydrate_sources(workspace)

    arrive("a", "Ann,1", "annie,1", "ann,", "ben,2")
    assert erase(workspace, authors=["ANN"]).posts == 3
    arrive("b", "renamed,1", "annie,", "ann,3")  # the last has taken the handle over
    assert funnel_of(WorkspaceState(workspace), WEEK).dropped == {"erased": 5}


@pytest.fixture
def listing(workspace, server, stream):
    workspace = configure(workspace, platforms=settings_for(server, stream))
    return configure(workspace, platforms__x__max_spend=100)


def test_every_version_leaves_lists_and_caches_and_is_not_asked_for_again(listing, server):
    old, new, other = x_ids(WEEK, 3)
    server.x_posts[old] = x_post(new, edit_history_tweet_ids=[old, new], text="zuqmark #x")
    deliver_ids(listing, [old, other])
    look_up(listing)
    assert files_with(listing.root, [old, new, "zuqmark"])

    assert erase(listing, [old]).stores["lookups"] == 2
    deliver_ids(listing, [new, old], "again.txt")
    look_up(listing, force=True)
    assert server.asked == [old, other]
    assert not files_with(listing.root, [old, new, "zuqmark"])
    assert outcomes(listing) == {other: "found"}
    assert funnel_of(WorkspaceState(listing), WEEK).dropped == {"erased": 3}


def test_an_erased_authors_post_is_looked_up_once_and_never_stored(listing, server):
    (post_id,) = x_ids(WEEK, 1)
    server.x_posts[post_id] = x_post(post_id, author_id="5550001", text="zuqmark #x")
    erase(listing, authors=["5550001"])
    deliver_ids(listing, [post_id])
    look_up(listing)
    look_up(listing, force=True)
    assert server.asked == [post_id]
    assert not files_with(listing.root, [post_id, "5550001", "zuqmark"])
    assert funnel_of(WorkspaceState(listing), WEEK).dropped == {"erased": 1}


@pytest.mark.parametrize("arrives_later", [False, True])
def test_a_dumps_edited_post_goes_by_any_id_of_its_history(workspace, arrives_later):
    old, new = x_ids(WEEK, 2)
    post = x_post(new, edit_history_tweet_ids=[old, new], text="zuqmark #x")
    if arrives_later:
        erase(workspace, [old])
    (workspace.root / "inbox" / "dump.jsonl").write_text(json.dumps(post))
    assert not hydrate_sources(workspace)
    (done,) = (
        finish_pending(workspace, purge_mlflow) if arrives_later else [erase(workspace, [old])]
    )
    assert done.posts == 1
    assert not files_with(workspace.root, [old, new, "zuqmark"])
