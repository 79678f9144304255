"""The rows taken from a source are the record."""

from datetime import UTC, datetime

import pytest
from support.invented_posts import invent_posts, write_posts
from support.workspaces import assert_same_state, build, configure, deliver, new_workspace

from tagdrift.pipeline.configure import configure_run
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.stages.filter import FILTER, funnel_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import week_statuses
from tagdrift.weeks import Week

POSTS = invent_posts("2021-W01..2021-W03")


@pytest.fixture
def built_from(tmp_path, model):
    def make(posts):
        workspace = new_workspace(tmp_path / "expected", model)
        deliver(workspace, posts)
        build(workspace)
        return workspace

    return make


def test_a_source_that_shrinks_or_goes_removes_nothing(workspace, built_from):
    for posts in (POSTS[:100], POSTS[90:]):
        path = deliver(workspace, posts)
        build(workspace)
    path.unlink()
    build(workspace)
    assert_same_state(workspace, built_from(POSTS))


def test_a_corrected_row_replaces_the_old_one_in_whatever_week(workspace, built_from):
    misdated = [post | {"created_at": "2020-06-03T10:00:00Z"} for post in POSTS[:3]]
    deliver(workspace, misdated + POSTS[3:])
    build(workspace)
    corrected = [*POSTS[:-1], POSTS[-1] | {"text": "its hashtag was a mistake"}]
    deliver(workspace, corrected)
    build(workspace)
    assert_same_state(workspace, built_from(corrected))


def test_a_corrected_setting_takes_effect(workspace):
    path = workspace.root / "inbox/posts.csv"
    path.write_text("id,created_at,text,full\na,2021-01-05,ba #cut,ba be #whole #too\n")
    build(workspace)
    workspace = configure(workspace, read__columns__text="full")
    build(workspace)
    assert FILTER.result(WorkspaceState(workspace), Week("2021-W01")).hashtags == 2


def test_a_grown_file_makes_only_its_changed_week_stale(workspace):
    deliver(workspace, POSTS[:-5])
    build(workspace)
    deliver(workspace, POSTS)
    assert build(workspace) == ["2021-W03"]


def test_counts_outlive_the_rotation_of_their_file(workspace):
    deliver(workspace, [*POSTS[:40], POSTS[0] | {"id": "plain", "text": "no sign"}])
    build(workspace)
    deliver(workspace, POSTS[40:80])
    build(workspace)
    assert funnel_of(WorkspaceState(workspace), Week("2021-W01")).dropped == {"no_hashtag": 1}


def test_a_watched_file_with_only_bad_rows_is_refused(workspace):
    deliver(workspace, [post | {"created_at": "soon"} for post in POSTS])
    (error,) = hydrate_sources(workspace)
    assert "120 bad_date" in error.cause


def test_a_refused_file_holds_up_no_other(workspace):
    (workspace.root / "inbox/a.csv").write_text("id,created_at\na,2021-01-05\n")
    deliver(workspace, POSTS)
    (error,) = hydrate_sources(workspace)
    assert "a.csv" in error.cause
    assert len(WorkspaceState(workspace).weeks) == 3


def test_folders_and_globs_are_watched_and_a_file_is_read_once(workspace, tmp_path, monkeypatch):
    write_posts(tmp_path / "dumps/a.csv", POSTS[:40])
    monkeypatch.chdir(tmp_path)
    workspace = configure_run(workspace, ["dumps", "dumps/*.csv"])
    monkeypatch.chdir(workspace.root)
    write_posts(tmp_path / "dumps/b.csv", POSTS[40:80])
    build(workspace)
    assert [
        (status.rows_in, status.posts) for status in week_statuses(WorkspaceState(workspace))
    ] == [(40, 40)] * 2


def test_a_lost_file_is_made_again(workspace, built_from):
    deliver(workspace, POSTS)
    build(workspace)
    next(workspace.root.glob("weeks/2021-W02/vectors-*")).unlink()
    build(workspace)
    assert_same_state(workspace, built_from(POSTS))


def test_empty_first_and_unfinished_weeks_are_states(workspace):
    now = Week.of(datetime.now(UTC))
    first, wordless, unbuilt = (now.shifted(-back) for back in (4, 2, 1))
    posts = invent_posts(first) + invent_posts(unbuilt)
    posts += [post | {"text": "#bare"} for post in invent_posts(wordless)]
    posts += [post | {"created_at": now.start.isoformat()} for post in invent_posts(now)]
    deliver(workspace, posts)
    for weeks in (f"{first}..{wordless}", now):
        build(workspace, weeks)
    assert [status.label for status in week_statuses(WorkspaceState(workspace))] == [
        "no earlier week",
        "no posts",
        "no posts",
        "not built",
        "waiting for earlier weeks, partial",
    ]
