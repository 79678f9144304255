import signal
import subprocess
import time
from datetime import timedelta

import pytest
from support.commands import TAGDRIFT
from support.id_lists import stored_ids, stored_texts
from support.stand_ins import text_of
from support.workspaces import build, configure

import tagdrift
from tagdrift.operations.prune import prune_weeks
from tagdrift.operations.sources import remove_source
from tagdrift.pipeline.intake.files import has_unmerged_rows
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.stages.filter import Funnel, funnel_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.week_alerts import week_alerts
from tagdrift.platforms import collector
from tagdrift.platforms.clients import jetstream
from tagdrift.platforms.manifests import COLLECTOR, REMOVALS, SPOOL, Spool
from tagdrift.platforms.spool import REMOVAL
from tagdrift.storage.manifest import Parts
from tagdrift.storage.store import Writer
from tagdrift.storage.tables import scan_parts
from tagdrift.weeks import Week

WEEK, NEXT = Week("2021-W08"), Week("2021-W09")
ANN, BEN, CAL = "did:plc:ann", "did:plc:ben", "did:plc:cal"


@pytest.fixture
def collect(stream, monkeypatch):
    """Collects in this process until the stand-in has no more."""

    def until_the_last(options, cursor):
        for event in jetstream.follow(options, cursor):
            yield event
            if event and event.cursor in (stream.events[-1]["time_us"], len(stream.events)):
                raise KeyboardInterrupt

    monkeypatch.setattr(collector, "follow", until_the_last)
    return lambda workspace: collector.collect(workspace, {})


def post_many(stream, week, count):
    first = len(stream.events)
    return [
        stream.post(week.start, ANN, f"k{n:04}", text_of(n)) for n in range(first, first + count)
    ]


def removals(workspace):
    store = workspace.collected()
    rows = scan_parts(store, store.read(REMOVALS, Parts), REMOVAL)
    return rows.select("id", "author_id", "status").collect().rows()


@pytest.mark.parametrize("path", ["/subscribe", "/xrpc/network.bsky.jetstream.subscribeEvents"])
def test_every_event_is_kept_or_counted(workspace, stream, collect, path):
    workspace = configure(
        workspace, platforms__collect__url=stream.url + path, platforms__collect__languages=["en"]
    )
    stream.events.append("not JSON")
    now, english = WEEK.start, {"langs": ["de", "en-GB"]}
    kept = stream.post(now, ANN, "a", "kept #one", **english)
    stream.post(now, ANN, "b", "anders #eins", langs=["de", "enm"])
    stream.post(now, ANN, "c", "no hashtag", **english)
    stream.post(now, ANN, "d", "imported #old", now - timedelta(days=900), **english)
    deleted = stream.post(now, ANN, "e", "regretted #one", **english)
    stream.delete(now, ANN, "e")
    collect(workspace)
    assert stored_texts(workspace) == {"kept #one"}
    assert removals(workspace) == [(deleted, ANN, "deleted")]

    assert has_unmerged_rows(WorkspaceState(workspace))
    hydrate_sources(workspace)
    state = WorkspaceState(workspace)
    assert not has_unmerged_rows(state)
    assert stored_ids(workspace, WEEK) == [kept]
    assert funnel_of(state, WEEK) == Funnel(
        4, {"other_language": 1, "no_hashtag": 1, "deleted": 1}, 1
    )
    (manifest,) = state.hydrated.values()
    assert manifest.rows_read == len(stream.events)
    assert manifest.dropped_undated == {"malformed": 1, "backdated": 1, "not_a_post": 1}


def test_saved_posts_are_served_with_no_run_until_they_are_deleted(workspace, stream, collect):
    stream.post(WEEK.start, ANN, "k", "ba be #First")
    collect(workspace)
    suggester = tagdrift.open(workspace.root)

    def served():
        return {found.hashtag for found in suggester.suggest(["ba be"], min_score=0)[0]}

    stream.post(WEEK.start + timedelta(minutes=1), BEN, "k", "ba bi #Second")
    collect(workspace)
    assert served() == {"First", "Second"}
    stream.delete(NEXT.start, ANN, "k")
    collect(workspace)
    served()  # which reads the deletion
    suggester.refresh()
    assert served() == {"Second"}


def test_later_deletions_are_recorded_until_their_week_is_pruned(workspace, stream, collect):
    uris = [stream.post(WEEK.start, did, "k", f"{did} #a") for did in (ANN, BEN, CAL)]
    collect(workspace)
    hydrate_sources(workspace)
    stream.delete(NEXT.start, ANN, "k")
    stream.account(NEXT.start, BEN, "deleted")
    stream.account(NEXT.start, CAL, "deactivated")
    collect(workspace)
    hydrate_sources(workspace)
    assert stored_ids(workspace, WEEK) == sorted(uris)  # for an erasure, which reaches every store
    assert removals(workspace) == [
        (uris[0], ANN, "deleted"),
        (None, BEN, "deleted"),
        (None, CAL, "deactivated"),
    ]
    prune_weeks(workspace, [WEEK, NEXT])
    assert (stored_texts(workspace), removals(workspace)) == (set(), [])


@pytest.mark.parametrize("saved_as", ["time", "another server's"])
def test_a_cursor_saved_inside_a_commit_goes_on_by_time(workspace, stream, collect, saved_as):
    uris = post_many(stream, WEEK, 2)
    collect(workspace)
    with workspace.collected().writing() as writer:
        spool = writer.store.read(SPOOL, Spool)
        place = {"stream": saved_as, "cursor": spool.cursor if saved_as == "time" else 1}
        writer.publish(SPOOL, spool.model_copy(update=place))
    stream.is_older = False
    uris += post_many(stream, WEEK, 1)
    stream.delete(WEEK.start, ANN, "earlier")
    stream.as_one_commit(3)
    collect(workspace)
    assert workspace.collected().read(SPOOL, Spool).cursor == len(stream.events)
    hydrate_sources(workspace)
    assert stored_ids(workspace, WEEK) == uris
    assert [uri[-7:] for uri, *_ in removals(workspace)] == ["earlier"]


def test_many_saves_make_few_files(workspace, stream, collect, monkeypatch):
    monkeypatch.setattr(collector, "MAX_EVENTS_HELD", 4)
    uris = post_many(stream, WEEK, 120)
    stream.cuts = [30, 45]
    collect(workspace)
    assert workspace.collected().read(SPOOL, Spool).saves == 30
    assert len(list(workspace.collected().folder.glob("*.parquet"))) <= 5
    hydrate_sources(workspace)
    assert stored_ids(workspace, WEEK) == uris


def test_an_intake_cut_short_adds_nothing_twice(workspace, stream, collect, monkeypatch):
    uris = post_many(stream, WEEK, 5)
    collect(workspace)
    publish = Writer.publish

    def fail_at_the_spool(writer, name, manifest):
        if name == SPOOL:
            raise KeyboardInterrupt
        publish(writer, name, manifest)

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "publish", fail_at_the_spool)
        with pytest.raises(KeyboardInterrupt):
            hydrate_sources(workspace)
    uris += post_many(stream, WEEK, 5)
    collect(workspace)
    hydrate_sources(workspace)
    assert stored_ids(workspace, WEEK) == uris


def test_collected_weeks_are_built_and_silence_is_noticed(workspace, stream, collect):
    post_many(stream, WEEK, 20)
    post_many(stream, NEXT, 20)
    collect(workspace)
    build(workspace)
    state = WorkspaceState(workspace)
    assert scores_of(state, NEXT)
    assert not list(week_alerts(state, NEXT))
    assert [alert.kind for alert in week_alerts(state, NEXT.shifted(1))] == ["week_missing"]

    post_many(stream, NEXT, 5)
    collect(workspace)
    assert remove_source(workspace, COLLECTOR, drop_posts=True) == [WEEK, NEXT]
    build(workspace)
    assert not stored_texts(workspace)


def test_one_collector_through_a_kill_and_a_sigterm(
    workspace, stream, environment, tagdrift_command
):
    def start(save_seconds):
        stream.sent_all.clear()
        variable = {"TAGDRIFT_PLATFORMS__COLLECT__SAVE_SECONDS": save_seconds}
        command = [*TAGDRIFT, "-w", workspace.root, "collect"]
        return subprocess.Popen(command, env=environment | variable, stderr=subprocess.PIPE)

    uris = post_many(stream, WEEK, 30)
    with start("0.01") as child:
        deadline = time.monotonic() + 60
        while not workspace.collected().read(SPOOL, Spool) and time.monotonic() < deadline:
            time.sleep(0.01)
        child.kill()

    uris += post_many(stream, WEEK, 30)
    with start("600") as child:
        try:
            assert child.stderr.readline()
            assert stream.sent_all.wait(60)
            second = tagdrift_command("-w", workspace.root, "collect")
            child.send_signal(signal.SIGTERM)
            assert child.wait(30) == 0
        finally:
            child.kill()
    assert "already running" in second.err
    hydrate_sources(workspace)
    assert stored_ids(workspace, WEEK) == uris
