"""Removing sources, pruning, backing up and restoring."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.invented_posts import invent_posts, text_about, write_posts
from support.tiny_models import save_tiny_encoder
from support.workspaces import assert_same_state, build, configure, deliver, new_workspace

import tagdrift
from tagdrift.errors import UsageError, WorkspaceError
from tagdrift.operations.backup import back_up, restore
from tagdrift.operations.prune import prune_weeks, weeks_to_prune
from tagdrift.operations.sources import add_sources, list_sources, remove_source
from tagdrift.pipeline.stages.evaluate import EVALUATE
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import week_statuses
from tagdrift.pipeline.views import query
from tagdrift.storage import atomic
from tagdrift.storage.checksums import remove_document
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

pytestmark = pytest.mark.usefixtures("small_forests")

POSTS = invent_posts("2021-W01..2021-W06")
ALL_SCORES = "FROM metrics ORDER BY ALL"


@pytest.fixture(scope="module")
def _built(tmp_path_factory, model):
    workspace = new_workspace(tmp_path_factory.mktemp("maintenance") / "workspace", model)
    deliver(workspace, POSTS)
    build(workspace)
    return workspace


@pytest.fixture
def built(_built, tmp_path):
    return Workspace.open(shutil.copytree(_built.root, tmp_path / "built"))


def copy_of(workspace, name):
    return Workspace.open(shutil.copytree(workspace.root, workspace.root.with_name(name)))


def stored_ids(workspace):
    """From every Parquet file, whether or not a manifest names it."""
    files = f"read_parquet('{workspace.root}/**/*.parquet', union_by_name = true)"
    return {
        post_id
        for (post_id,) in query(workspace, f"SELECT id FROM {files} WHERE id IS NOT NULL")[1]
    }


def test_a_wrong_import_is_undone_under_every_encoder(built, tmp_path, model):
    other = str(save_tiny_encoder(tmp_path / "other", seed=1))
    expected = configure(copy_of(built, "expected"), encoder__model=other)
    build(expected)
    wrong = write_posts(tmp_path / "wrong.csv", invent_posts("2021-W05..2021-W08", seed=1))
    add_sources(built, [str(wrong)])
    build(built)
    workspace = configure(built, encoder__model=other)
    build(workspace)

    assert remove_source(workspace, str(wrong), drop_posts=False) == []
    workspace = Workspace.open(workspace.root)
    assert [
        (source.number, source.posts) for source in list_sources(WorkspaceState(workspace))
    ] == [
        (1, 240),
        (None, 160),
    ]
    assert len(remove_source(workspace, str(wrong), drop_posts=True)) == 4
    build(workspace)
    assert_same_state(workspace, expected)
    assert stored_ids(workspace) == {post["id"] for post in POSTS}


def test_a_file_is_not_dropped_while_the_inbox_would_bring_it_back(built):
    path = built.root / "inbox/posts.csv"
    with pytest.raises(UsageError, match="Move the file away"):
        remove_source(built, str(path), drop_posts=True)
    path.unlink()
    remove_source(built, str(path), drop_posts=True)
    build(built)
    assert not built.weeks()


def test_an_empty_folder_can_be_watched(workspace, tmp_path):
    (tmp_path / "later").mkdir()
    add_sources(workspace, [str(tmp_path / "later")])
    assert Workspace.open(workspace.root).settings.sources == (str(tmp_path / "later"),)


def test_pruned_weeks_stay_pruned_and_their_scores_stay(built):
    scores = query(built, ALL_SCORES)
    prune_weeks(built, weeks_to_prune(WorkspaceState(built), keep=4))
    deliver(built, POSTS + invent_posts("2021-W02", seed=1))
    assert build(built) == []
    for week in built.weeks():
        EVALUATE.run(built, week, force=True)

    assert query(built, ALL_SCORES) == scores
    assert stored_ids(built) == {post["id"] for post in POSTS[80:]}
    for week in built.weeks()[:2]:
        files = {path.name.partition("-")[0] for path in built.week(week).folder.glob("*-*")}
        assert files == {"marks"}
    assert len(list(built.root.rglob("vectors-*"))) == 4
    assert [(status.state, status.posts) for status in week_statuses(WorkspaceState(built))][
        1:3
    ] == [
        ("pruned", 40),
        ("scored", 40),
    ]


def test_scores_that_cannot_be_made_again_outlive_a_change_of_settings(built):
    # The newest week's learned ranker can be made again, from a shorter window.
    final = f"FROM ({ALL_SCORES}) WHERE week < (SELECT max(week) FROM metrics)"
    scores = query(built, final)
    prune_weeks(built, weeks_to_prune(WorkspaceState(built), keep=4))
    changed = configure(built, search__probe_share=0.2)
    build(changed)
    assert scores[1]
    assert query(changed, final) == scores


def test_a_killed_prune_loses_no_score_and_is_finished_by_the_next_run(built, monkeypatch):
    scores, kills = query(built, ALL_SCORES), []
    monkeypatch.setattr(atomic, "_flush", lambda _: kills.append(copy_of(built, f"k{len(kills)}")))
    prune_weeks(built, [Week("2021-W01")])
    monkeypatch.undo()
    for killed in kills[3:]:  # before the first swap nothing has happened
        build(killed)
        assert query(killed, ALL_SCORES) == scores
        assert stored_ids(killed) == {post["id"] for post in POSTS[40:]}


def test_the_served_window_cannot_be_pruned(built):
    with pytest.raises(UsageError, match="at least 4"):
        weeks_to_prune(WorkspaceState(built), keep=3)


def test_prune_asks_first(built, tagdrift_command, monkeypatch):
    monkeypatch.setattr("typer.confirm", lambda *_, **__: False)
    assert tagdrift_command("-w", built.root, "prune", "--keep", 4).status == 1
    assert not WorkspaceState(built).pruned(Week("2021-W01"))
    assert tagdrift_command("-w", built.root, "prune", "--keep", 4, "--yes").status == 0
    assert WorkspaceState(built).pruned(Week("2021-W01"))


def test_a_restored_backup_is_the_workspace(built, tmp_path, tagdrift_command):
    built.state("prefect").mkdir(parents=True)
    with closing(sqlite3.connect(built.state("prefect") / "prefect.db")) as live:
        live.executescript("PRAGMA journal_mode = WAL; CREATE TABLE runs AS SELECT 'only in WAL'")
        assert tagdrift_command("-w", built.root, "backup", tmp_path / "backup").status == 0
    assert tagdrift_command("-w", tmp_path / "new", "restore", tmp_path / "backup").status == 0

    restored = Workspace.open(tmp_path / "new")
    assert build(restored) == []
    assert_same_state(restored, built)
    assert tagdrift.open(restored.root).suggest([text_about(1)])[0][0].hashtag == "Topic1"
    with closing(sqlite3.connect(restored.state("prefect") / "prefect.db")) as copy:
        assert copy.execute("SELECT * FROM runs").fetchall() == [("only in WAL",)]


def test_backups_taken_during_a_run_restore_and_resume(built, tmp_path):
    deliver(built, invent_posts("2021-W01..2021-W07", seed=1), "late.csv")
    backups = []
    with ThreadPoolExecutor() as pool:
        run = pool.submit(build, built)
        while not backups or (not run.done() and len(backups) < 6):
            backups.append(tmp_path / f"backup-{len(backups)}")
            back_up(built, backups[-1])
    run.result()
    for backup in backups:
        restored = restore(backup, Workspace.at(f"{backup}-restored")).workspace
        build(restored)
        assert_same_state(restored, built)


def test_restore_refuses_damage_and_overwrites_nothing(built, tmp_path):
    back_up(built, tmp_path / "backup")
    with pytest.raises(UsageError, match="exists already"):
        back_up(built, tmp_path / "backup")
    with pytest.raises(WorkspaceError, match="would overwrite"):
        restore(tmp_path / "backup", built)
    remove_document(built.root / "workspace.json")
    for target in (built.root, tmp_path / "backup"):
        with pytest.raises(WorkspaceError, match="would overwrite"):
            restore(tmp_path / "backup", Workspace.unchecked(target))
    next(tmp_path.glob("backup/weeks/*/shard-*")).write_bytes(b"rot")
    with pytest.raises(WorkspaceError, match="damaged"):
        restore(tmp_path / "backup", Workspace.at(tmp_path / "new"))
    assert not (tmp_path / "new").exists()


def test_a_damaged_file_is_named_and_its_remedy_works(built, tmp_path):
    shard = next(built.root.glob("weeks/2021-W06/shard-*"))
    shard.write_bytes(b"rot")
    for use in (lambda: tagdrift.open(built.root), lambda: back_up(built, tmp_path / "backup")):
        with pytest.raises(WorkspaceError, match=shard.name):
            use()
    build(built)
    back_up(built, tmp_path / "backup")
