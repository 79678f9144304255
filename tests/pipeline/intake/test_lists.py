import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

import polars as pl
import pytest
from support.id_lists import deliver_ids, look_up, outcomes, stored_ids, stored_texts
from support.invented_posts import invent_posts
from support.stand_ins import (
    DROP,
    POSTS,
    bluesky_record,
    mastodon_status,
    x_id,
    x_ids,
    x_post,
    x_refusal,
)
from support.workspaces import configure, deliver

from tagdrift.operations.backup import back_up, restore
from tagdrift.operations.prune import prune_weeks
from tagdrift.operations.sources import add_sources, remove_source
from tagdrift.pipeline.intake.files import has_unmerged_rows
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.stages.filter import Funnel, funnel_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.answers import PlatformError
from tagdrift.platforms.budget import Budget
from tagdrift.storage.manifest import Parts
from tagdrift.storage.tables import appended, scan_parts
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

WEEK, NEXT = Week("2021-W08"), Week("2021-W09")
IDS = x_ids(WEEK, 250)


def free_ids(server):
    """A Bluesky post of `WEEK`, a Mastodon post of `NEXT`, and one of each that is missing."""
    uri = f"at://did:plc:ann/{POSTS}/"
    server.bluesky_posts[uri + "a"] = bluesky_record("sky words #blue", WEEK.start)
    server.statuses["1"] = mastodon_status("social.example", 1, NEXT.start)
    return [uri + "a", uri + "b", *(f"https://social.example/@ann/{n}" for n in (1, 2))]


def test_every_row_of_a_list_is_accounted_for(workspace, server):
    server.x_errors = {IDS[0]: "resource-not-found", IDS[1]: "not-authorized-for-resource"}
    server.x_posts[IDS[2]] = x_post(IDS[2], text="no hashtag")
    server.x_posts[IDS[3]] = x_post(IDS[3], referenced_tweets=[{"type": "retweeted", "id": "9"}])
    lines = [*IDS, IDS[4], "what?", *x_ids(NEXT, 7)]
    deliver_ids(workspace, lines)
    look_up(workspace, [WEEK])

    state = WorkspaceState(workspace)
    dropped = {"gone": 1, "unavailable": 1, "no_hashtag": 1, "repost": 1}
    assert funnel_of(state, WEEK) == Funnel(251, dropped, 247)
    assert funnel_of(state, NEXT) == Funnel(7, {"not_tried": 7}, 0)
    (manifest,) = state.hydrated.values()
    assert (manifest.rows_read, manifest.dropped_undated) == (len(lines), {"no_id": 1})
    expected = {"found": 248, "gone": 1, "unavailable": 1, "not_tried": 7}
    assert Counter(outcomes(workspace).values()) == expected
    assert server.asked == IDS


def test_no_list_pays_for_what_another_has(workspace, server):
    server.x_posts[IDS[0]] = x_post(IDS[0], text="no hashtag")
    server.x_errors[IDS[1]] = "resource-not-found"
    deliver_ids(workspace, IDS[:10])
    look_up(workspace)
    deliver_ids(
        workspace, [f"https://x.com/ann/status/{post_id}" for post_id in IDS[:20]], "links.txt"
    )
    deliver_ids(workspace, IDS[15:30], "more.txt")
    look_up(workspace)
    assert not look_up(workspace, force=True).groups
    assert server.asked == IDS[:30]
    assert Budget(workspace).spent == Decimal("0.145")
    assert set(stored_ids(workspace, WEEK)) == set(IDS[2:30])


def test_an_edited_post_is_paid_for_once_and_stays_in_its_week(workspace, server):
    last, after = x_id(NEXT.start - timedelta(minutes=1)), x_id(NEXT.start + timedelta(minutes=1))
    server.x_posts[IDS[0]] = x_post(IDS[100], edit_history_tweet_ids=[IDS[0], IDS[100]])
    server.x_posts[last] = x_post(after, edit_history_tweet_ids=[last, after])
    deliver_ids(workspace, [*IDS[:101], last])
    look_up(workspace)
    assert server.asked == [*IDS[:100], last]
    assert set(outcomes(workspace).values()) == {"found"}
    assert set(stored_ids(workspace, WEEK)) == {*IDS[1:101], after}


def test_unavailable_ids_get_later_tries_and_gone_ones_none(workspace, server):
    hidden = "not-authorized-for-resource"
    server.x_errors = {IDS[0]: "resource-not-found", IDS[1]: hidden, IDS[2]: hidden}
    deliver_ids(workspace, IDS[:3])
    look_up(workspace)
    assert not look_up(workspace).groups  # not before a day has passed

    del server.x_errors[IDS[1]]
    workspace = configure(workspace, platforms__retry_days=[0, 0])
    for _ in range(4):
        look_up(workspace)
    assert Counter(server.asked) == {IDS[0]: 1, IDS[1]: 2, IDS[2]: 3}
    assert list(outcomes(workspace).values()) == ["gone", "found", "unavailable"]
    look_up(workspace, force=True)
    assert server.asked[6:] == [IDS[2]]


def test_ids_with_no_week_go_where_their_posts_belong(workspace, server):
    server.x_posts["20"] = x_post("20", created_at="2006-03-21T20:50:14.000Z")
    deliver_ids(workspace, [*free_ids(server), "20", IDS[0]])
    look_up(workspace, [WEEK])
    assert server.asked == [IDS[0]]
    assert stored_ids(workspace, WEEK) == [IDS[0], f"at://did:plc:ann/{POSTS}/a"]
    assert stored_ids(workspace, NEXT) == ["https://social.example/users/ann/statuses/1"]
    (manifest,) = WorkspaceState(workspace).hydrated.values()
    assert manifest.dropped_undated == {"unavailable": 2, "not_tried": 1}
    look_up(workspace)
    assert stored_ids(workspace, Week("2006-W12")) == ["20"]


def test_a_cap_keeps_the_progress(workspace, server):
    deliver_ids(workspace, IDS)
    server.script = [None, x_refusal(429, "usage-capped", "UsageCapExceeded")]
    with pytest.raises(PlatformError, match="usage cap"):
        look_up(workspace)
    assert stored_ids(workspace, WEEK) == IDS[:100]
    look_up(workspace)
    assert server.billed == stored_ids(workspace, WEEK) == IDS


def test_the_ceiling_holds_across_lost_replies_and_runs_side_by_side(workspace, server):
    workspace = configure(workspace, platforms__x__max_spend=1.152)
    deliver_ids(workspace, [*IDS, *x_ids(NEXT, 250)])
    server.script = [None, DROP]

    def run(week):
        with suppress(PlatformError):
            look_up(workspace, [week])

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, [WEEK, WEEK, NEXT]))
    assert len(server.billed) == 230
    assert Counter(outcomes(workspace).values()) == {"found": 130, "not_tried": 370}
    assert "--max-spend 3.00" in look_up(workspace).refusal.remedy
    assert len(server.billed) == 230


def test_a_list_that_shrinks_or_goes_keeps_its_posts_and_costs_no_more(workspace, server):
    deliver_ids(workspace, [*IDS[:5], *x_ids(NEXT, 5)])
    look_up(workspace, [WEEK])
    path = deliver_ids(workspace, IDS[3:7])
    look_up(workspace)
    assert stored_ids(workspace, WEEK) == server.asked == IDS[:7]
    deliver_ids(workspace, IDS[:9])
    hydrate_sources(workspace)
    path.unlink()
    assert not look_up(workspace).groups
    assert stored_ids(workspace, WEEK) == IDS[:7]


def test_a_file_that_changes_its_kind_loses_no_post(workspace):
    deliver_ids(workspace, IDS[:5], "posts.csv")
    look_up(workspace)
    deliver(workspace, invent_posts(WEEK, 3))
    hydrate_sources(workspace)
    path = deliver_ids(workspace, IDS[5:9], "posts.csv")
    (refusal,) = hydrate_sources(workspace)
    assert "another name" in refusal.remedy
    assert len(stored_ids(workspace, WEEK)) == 8

    path.rename(path.with_name("ids.csv"))
    look_up(workspace)
    assert len(stored_ids(workspace, WEEK)) == 12


def test_pruned_weeks_lose_their_posts_and_are_not_fetched_again(workspace, server):
    ids = [*free_ids(server), *IDS[:5]]
    deliver_ids(workspace, ids)
    look_up(workspace)
    requests = len(server.requests)
    prune_weeks(workspace, [WEEK])
    assert not has_unmerged_rows(WorkspaceState(workspace))
    assert len(stored_texts(workspace)) == 1  # that of the next week

    deliver_ids(workspace, [ids[0], *IDS[:9]], "again.txt")
    look_up(workspace)
    assert len(server.requests) == requests
    assert len(stored_texts(workspace)) == 1
    dropped = [source.dropped[WEEK] for source in WorkspaceState(workspace).hydrated.values()]
    assert sorted(counts["pruned"] for counts in dropped) == [6, 10]
    assert Budget(workspace).spent == Decimal("0.025")


def test_dropping_a_list_drops_what_no_other_has(workspace, server, tmp_path):
    dropped = tmp_path / "dropped.txt"
    dropped.write_text("\n".join([*IDS[:6], *free_ids(server)]))
    add_sources(workspace, [str(dropped)])
    workspace = Workspace.open(workspace.root)
    deliver_ids(workspace, IDS[4:8])
    look_up(workspace)
    remove_source(workspace, str(dropped), drop_posts=True)
    assert stored_texts(workspace) == {x_post(post_id)["text"] for post_id in IDS[4:8]}
    assert not look_up(Workspace.open(workspace.root)).groups


def test_a_backup_holds_the_answers_and_the_spending(workspace, server, tmp_path):
    deliver_ids(workspace, IDS[:5])
    look_up(workspace)
    back_up(workspace, tmp_path / "backup")
    restored = restore(tmp_path / "backup", Workspace.at(tmp_path / "restored")).workspace
    deliver_ids(restored, IDS[:6], "other.txt")
    look_up(restored)
    assert server.asked == IDS[:6]
    assert Budget(restored).spent == Decimal("0.03")


def test_a_growing_table_has_few_files_and_little_rewriting(workspace):
    table, written, total = Parts(), 0, 0
    for size in [*[10] * 64, *range(40, 0, -1)]:
        with workspace.collected().writing() as writer:
            table = appended(writer, table, pl.DataFrame({"n": range(total, total + size)}))
            writer.publish("table", table)
        written, total = written + table.rows[-1], total + size
        assert len(table.files) <= math.log2(total) + 1
    assert written < total * math.log2(104)
    rows = scan_parts(workspace.collected(), table, pl.Schema()).collect()
    assert rows["n"].to_list() == list(range(total))
