"""No copy that tagdrift makes escapes an erasure unannounced."""

import shutil

import pytest
from support.damage import flip_a_bit
from support.erasing import SECRET, erase, suggests_secret
from support.invented_posts import invent_posts
from support.workspaces import assert_same_state, build, deliver

from tagdrift.errors import WorkspaceError
from tagdrift.ledger.hiding import hide
from tagdrift.operations import backup
from tagdrift.operations.backup import back_up, restore
from tagdrift.operations.repair import heal, repair
from tagdrift.pipeline.stages.filter import funnel_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.privacy.backup_drafts import backup_draft
from tagdrift.storage import atomic
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


def inbox_of(folder):
    return sorted(path.name for path in (folder / "inbox").iterdir())


@pytest.mark.parametrize("next_step", ["erase", "run", "backup"])
def test_what_a_killed_backup_left_is_removed(built, tmp_path, next_step, monkeypatch):
    place = tmp_path / "backups"
    with monkeypatch.context() as patch:
        patch.setattr(backup, "put_in_place", lambda *_: None)
        patch.setattr(atomic, "remove", lambda _: None)
        back_up(built, place / "killed")
    (left,) = place.iterdir()
    anothers = shutil.copytree(left / "weeks", place / f".{'0' * 32}.tmp")

    with backup_draft(place / "under way") as under_way:
        shutil.copytree(left, under_way, dirs_exist_ok=True)
        {
            "erase": lambda: erase(built, [SECRET["id"]]),
            "run": lambda: heal(built),
            "backup": lambda: back_up(built, place / "next"),
        }[next_step]()
        assert set(place.glob(".*")) == {anothers, under_way}


def test_inbox_files_with_erased_posts_are_left_out_and_their_other_rows_are_not(built, tmp_path):
    others = invent_posts("2021-W03", per_week=5, seed=1)
    deliver(built, others[:2], "clean.csv")
    erase(built, authors=[SECRET["author"]])
    deliver(built, [*others[2:], SECRET | {"id": "plain", "text": "no sign"}], "unread.csv")

    left_out = back_up(built, tmp_path / "backup")
    restored = restore(tmp_path / "backup", Workspace.at(tmp_path / "restored")).workspace

    assert [path.name for path in left_out] == ["posts.csv", "unread.csv"]
    assert inbox_of(tmp_path / "backup") == inbox_of(restored.root) == ["clean.csv"]
    for workspace in (built, restored):
        build(workspace)
    assert_same_state(restored, built)
    assert funnel_of(WorkspaceState(restored), Week("2021-W03")).kept == 45


def test_a_restore_writes_no_inbox_file_with_a_post_erased_since(built, tmp_path):
    deliver(built, [SECRET], "unread.csv")
    back_up(built, tmp_path / "backup")
    erase(built, [SECRET["id"]])
    assert (
        inbox_of(restore(tmp_path / "backup", Workspace.at(tmp_path / "new")).workspace.root) == []
    )


@pytest.fixture
def unreached(built, tmp_path):
    """A backup that was moved before the erasure."""
    back_up(built, tmp_path / "backup")
    (tmp_path / "backup").rename(tmp_path / "moved")
    erase(built, [SECRET["id"]])
    return tmp_path / "moved"


def test_a_restore_reads_the_originals_ledger_if_it_is_there(unreached, tmp_path):
    restored = restore(unreached, Workspace.at(tmp_path / "new"))

    assert not suggests_secret(restored.workspace)


@pytest.mark.parametrize("newer", ["old", "later", "later.erasures.parquet"])
def test_else_it_says_what_may_be_back_and_takes_a_newer_ledger(
    built, unreached, tmp_path, newer, tagdrift_command
):
    back_up(built, tmp_path / "later")
    built.root.rename(tmp_path / "old")

    restored = tagdrift_command("-w", tmp_path / "new", "restore", unreached)
    assert "has come back" in restored.out
    assert "repair --ledger" in restored.out
    assert suggests_secret(workspace := Workspace.open(tmp_path / "new"))

    assert (
        tagdrift_command("-w", workspace.root, "repair", "--ledger", tmp_path / newer).status == 0
    )
    assert not suggests_secret(workspace)
    assert funnel_of(WorkspaceState(workspace), Week("2021-W02")).dropped == {"erased": 1}


def test_a_damaged_copy_of_the_ledger_is_passed_over_and_written_again(built, tmp_path):
    back_up(built, tmp_path / "backup")
    flip_a_bit(tmp_path / "backup/erasures.parquet")
    erase(built, [SECRET["id"]])
    flip_a_bit(tmp_path / "backup.erasures.parquet")
    shutil.rmtree(built.root)
    assert not suggests_secret(restore(tmp_path / "backup", Workspace.at(built.root)).workspace)


def test_a_killed_restore_opens_for_no_command_and_can_be_run_again(built, tmp_path, monkeypatch):
    back_up(built, tmp_path / "backup")
    erase(built, [SECRET["id"]])
    target, kills = tmp_path / "new", []

    def kill(_):
        if not Workspace.unchecked(target).exists:
            kills.append(shutil.copytree(target, tmp_path / str(len(kills))))

    with monkeypatch.context() as patch:
        patch.setattr(atomic, "_flush", kill)
        whole = restore(tmp_path / "backup", Workspace.at(target))
    shutil.rmtree(kills[0] / "sources")  # as if it was still copying

    assert len(kills) > 3
    for killed in kills[::3]:
        for use in (Workspace.open, lambda root: Workspace.at(root).create()):
            with pytest.raises(WorkspaceError, match="restore` again"):
                use(killed)
        again = restore(tmp_path / "backup", Workspace.at(killed)).workspace
        assert_same_state(again, whole.workspace)
        assert not suggests_secret(again)
        assert killed.stat().st_mode & 0o077 == 0


def test_an_older_ledger_shows_no_hidden_post(built, tmp_path):
    back_up(built, tmp_path / "backup")
    (tmp_path / "backup").rename(tmp_path / "moved")
    hide(built, [SECRET["id"]], reason="protected")
    repair(built, tmp_path / "moved")
    assert not suggests_secret(built)
