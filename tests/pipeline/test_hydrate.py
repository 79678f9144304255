"""The rows taken from a source are the record."""

from datetime import UTC, datetime

import polars as pl
import pytest
from support.erasing import erase
from support.invented_exports import POSTS as EXPORTED
from support.invented_exports import each, plain
from support.invented_files import table
from support.invented_posts import invent_posts, write_posts
from support.workspaces import assert_same_state, build, configure, deliver, new_workspace

from tagdrift.encoders.options import DEFAULT_MODEL
from tagdrift.ledger.id_files import read_id_file
from tagdrift.operations.sources import add_sources
from tagdrift.pipeline.configure import Reconfiguration
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.intake.manifest import hashtag_rule
from tagdrift.pipeline.intake.posted import save_posts
from tagdrift.pipeline.intake.preview import kept_posts
from tagdrift.pipeline.language import MULTILINGUAL_MODEL, encoder_for_language
from tagdrift.pipeline.pins import pin_encoder
from tagdrift.pipeline.stages.filter import FILTER, funnel_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import week_statuses
from tagdrift.storage.tables import load_posts
from tagdrift.storage.workspace import Workspace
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
    workspace = Reconfiguration.of(workspace, ["dumps", "dumps/*.csv"]).apply()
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


def stored(workspace):
    state = WorkspaceState(workspace)
    files = [(workspace.source(key), file) for key, file in state.hydrated.items()]
    return pl.concat(load_posts(store, file, week) for store, file in files for week in file.kept)


def hydrated_from(workspace, text):
    (workspace.root / "inbox/posts.csv").write_text(text)
    assert not hydrate_sources(workspace)
    return stored(workspace)


def test_a_growing_file_keeps_its_guess_until_the_settings_say_otherwise(workspace, caplog):
    rows = each(lambda p: {"when": p.iso, "one": p.text, "two": f"So {p.text}" * bool(p.number)})
    hydrated_from(workspace, table(rows[:1]))
    assert 'took "one" for the text' in caplog.text
    assert hydrated_from(workspace, table(rows))["text"].to_list() == each(lambda p: p.text)
    previewed = pl.concat(kept_posts([str(workspace.root / "inbox")], workspace))
    assert previewed["id"].equals(stored(workspace)["id"])
    workspace = configure(workspace, read__columns__text="two")
    assert hydrated_from(workspace, table(rows))["text"].str.starts_with("So ").sum() == 4


def test_a_row_with_a_derived_id_is_replaced_once_it_is_whole(workspace):
    whole = table(each(lambda p: {"date": p.iso, "user": p.author, "text": p.text}))
    assert hydrated_from(workspace, whole[:-3])["hashtags"].to_list()[-1] == ["bir"]
    assert hydrated_from(workspace, whole)["text"].to_list() == each(lambda p: p.text)


def test_a_row_is_not_stored_twice_when_its_id_and_author_are_found(workspace):
    text = table(each(lambda p: plain(p) | {"id": p.number, "status": p.id}))
    hydrated_from(configure(workspace, read__columns={"id": "id", "author": "none"}), text)
    rows = hydrated_from(configure(workspace, read__columns={"id": "status"}), text)
    assert rows.select("id", "author").rows() == each(lambda p: (p.id, p.author))


def test_a_post_with_a_derived_id_is_erased_by_that_id_or_by_its_row(workspace, tmp_path):
    rows = each(lambda p: {"date": p.iso, "user": p.author, "text": p.text})
    ids = hydrated_from(workspace, table(rows))["id"].to_list()
    (tmp_path / "gone.csv").write_text(table(rows[1:2]))
    erase(workspace, [ids[0], *read_id_file(workspace, tmp_path / "gone.csv")])
    assert stored(workspace)["id"].to_list() == ids[2:]
    assert hydrated_from(workspace, table(rows, ";"))["id"].to_list() == ids[2:]


def test_live_posts_follow_the_rule_of_the_files(workspace):
    rows = each(lambda p: plain(p) | {"id": p.number, "text": p.words, "label": "New York"})
    hydrated_from(workspace, table(rows[:1]))
    live = [plain(post) | {"text": post.words, "hashtags": ["c#", "a b"]} for post in EXPORTED[1:]]
    save_posts(workspace, [live], None)
    assert not hydrate_sources(workspace)
    assert set(stored(workspace)["spellings"].explode()) == {"New York", "c#", "a b"}
    assert hashtag_rule(WorkspaceState(workspace).hydrated.values()) == "labels"


FRENCH = table(
    each(lambda p: plain(p) | {"text": f"Le pain est très réussi ce matin #{p.hashtag}"})
)


@pytest.mark.parametrize(
    ("text", "settings", "model"),
    [
        (FRENCH, "", MULTILINGUAL_MODEL),
        (table(each(plain)), "", None),
        (FRENCH, f'encoder.model = "{DEFAULT_MODEL}"', None),
    ],
)
def test_a_new_workspaces_encoder_follows_its_language(tmp_path, caplog, text, settings, model):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/posts.csv").write_text(text)
    (tmp_path / "tagdrift.toml").write_text(settings)
    assert encoder_for_language(Workspace.at(tmp_path), []).get("encoder.model") == model
    assert ("not in English" in caplog.text) == bool(model)


def test_posts_that_were_added_earlier_tell_their_language_too(tmp_path):
    (tmp_path / "posts.csv").write_text(FRENCH)
    add_sources(Workspace.at(tmp_path / "new"), [str(tmp_path / "posts.csv")])
    (tmp_path / "posts.csv").unlink()
    assert encoder_for_language(Workspace.open(tmp_path / "new"), [])


def test_a_pinned_encoder_stays_whatever_the_language(workspace):
    pin_encoder(workspace)
    (workspace.root / "tagdrift.toml").write_text("")
    (workspace.root / "inbox/posts.csv").write_text(FRENCH)
    assert encoder_for_language(Workspace.at(workspace.root), []) == {}
