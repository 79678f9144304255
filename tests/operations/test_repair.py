"""Invariant 7: a damaged file is made again or refused by its name, and is never used."""

import json
import shutil

import pytest
from support.damage import HARMS, flip_a_bit, rot, stored_files
from support.erasing import SECRET, erase, suggests_secret
from support.invented_posts import invent_posts, text_about, with_hashtag_inside
from support.workspaces import assert_same_state, build, configure, deliver, new_workspace

import tagdrift
from tagdrift.errors import DamagedFile, DamagedLedger, TransientError, WorkspaceError
from tagdrift.ledger.requests import queue
from tagdrift.operations.backup import back_up, restore
from tagdrift.operations.prune import prune_weeks
from tagdrift.operations.repair import heal, repair
from tagdrift.pipeline.stages.filter import funnel_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.baselines import train_encoder
from tagdrift.pipeline.views import query, refresh_catalog
from tagdrift.storage.checksums import remove_document
from tagdrift.storage.store import InputsChanged, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

pytestmark = pytest.mark.usefixtures("small_forests")

FIRST, SECOND, THIRD = (Week(f"2021-W0{number}") for number in (1, 2, 3))
POSTS = list(map(with_hashtag_inside, invent_posts("2021-W01..2021-W03")))
TEXTS = [text_about(topic) for topic in range(3)]


@pytest.fixture(scope="module")
def sound(tmp_path_factory, model):
    """Three weeks, from an inbox that still holds an erased post."""
    workspace = new_workspace(tmp_path_factory.mktemp("sound") / "w", model)
    deliver(workspace, [*POSTS, SECRET])
    build(workspace)
    erase(workspace, [SECRET["id"]])
    build(workspace)
    heal(workspace)
    return workspace


@pytest.fixture
def copy(sound, tmp_path):
    workspace = Workspace.open(shutil.copytree(sound.root, tmp_path / "copy"))
    heal(workspace)
    return workspace


def one(workspace, pattern):
    (path,) = workspace.root.glob(pattern)
    return path


def run(workspace):
    return build(Workspace.open(workspace.root))


@pytest.mark.parametrize("harm", ["flipped", "deleted"])
def test_any_one_file_is_refused_or_harmless_and_is_then_repaired(sound, tmp_path, harm):
    answers = tagdrift.open(sound.root).suggest(TEXTS)
    for number, paths in enumerate(stored_files(sound).values()):
        workspace = Workspace.open(shutil.copytree(sound.root, tmp_path / str(number)))
        HARMS[harm](path := workspace.root / paths[-1].relative_to(sound.root))
        try:
            assert tagdrift.open(workspace.root).suggest(TEXTS) == answers, path
        except WorkspaceError as error:
            refusal = error.cause
        else:
            refusal = str(path)
        assert str(path) in refusal
        try:
            run(workspace)
        except DamagedLedger:
            repair(workspace)
            run(workspace)
        assert_same_state(workspace, sound)
        assert tagdrift.open(workspace.root).suggest(TEXTS) == answers, path


@pytest.mark.parametrize("kind", ["vectors", "shard", "posts"])
def test_silent_rot_is_refused_and_verify_has_the_next_run_repair_it(
    copy, sound, kind, tmp_path, tagdrift_command
):
    rot(copy, path := one(copy, f"weeks/{THIRD}/{kind}-*"))
    assert run(copy) == []  # nothing tells of it, and nothing reads it
    for use in (lambda: tagdrift.open(copy.root), lambda: back_up(copy, tmp_path / "backup")):
        with pytest.raises(DamagedFile, match=path.name):
            use()
    assert not list(tmp_path.glob("*backup*"))

    verified = tagdrift_command("-w", copy.root, "doctor", "--verify")
    assert (verified.status, path.name in verified.out) == (1, True)
    assert THIRD in run(copy)
    assert_same_state(copy, sound)
    assert tagdrift_command("-w", copy.root, "doctor", "--verify").status == 0


@pytest.mark.parametrize("kind", ["written", "drafts", "draft-vectors", "examples"])
def test_rot_in_what_the_ranker_learns_from_is_neither_backed_up_nor_built_on(
    copy, sound, kind, tmp_path
):
    rot(copy, path := one(copy, f"weeks/{THIRD}/{kind}-*"))
    with pytest.raises(DamagedFile, match=path.name):
        back_up(copy, tmp_path / "backup")
    repair(copy)
    assert THIRD in run(copy)
    assert_same_state(copy, sound)
    back_up(copy, tmp_path / "backup")
    assert_same_state(
        restore(tmp_path / "backup", Workspace.at(tmp_path / "restored")).workspace, sound
    )


def test_a_backfill_that_meets_rot_makes_the_file_again(orchestrated, tagdrift_command):
    deliver(orchestrated, POSTS[:40])
    build(orchestrated)
    heal(orchestrated)
    intact = (path := one(orchestrated, f"weeks/{FIRST}/vectors-*")).read_bytes()
    rot(orchestrated, path)

    assert tagdrift_command("backfill", FIRST).status == 0
    assert path.read_bytes() == intact


def test_sql_refuses_a_week_until_it_is_made_again(copy):
    flip_a_bit(path := one(copy, f"weeks/{SECOND}/posts-*"))
    for _ in ("damaged", "removed by a run that got no further"):
        with pytest.raises(DamagedFile, match=path.name):
            query(copy, "FROM posts")
        heal(copy)
    run(copy)
    assert query(copy, "SELECT count(*) FROM posts")[1] == [(120,)]


def test_a_damaged_catalog_is_made_again(copy):
    refresh_catalog(copy)
    (copy.root / "catalog.duckdb").write_bytes(b"rot")
    refresh_catalog(copy)
    assert (copy.root / "catalog.duckdb").stat().st_size > 1000


def test_a_running_suggester_stops_when_a_file_that_it_has_mapped_is_damaged(copy):
    suggester = tagdrift.open(copy.root)
    flip_a_bit(path := one(copy, f"weeks/{THIRD}/vectors-*"))
    suggester._follower._refreshed_at = 0
    with pytest.raises(DamagedFile, match=path.name):
        suggester.suggest(TEXTS)


def test_lost_settings_are_not_taken_for_the_defaults(copy):
    (copy.root / "tagdrift.toml").unlink()
    with pytest.raises(WorkspaceError, match=r"tagdrift\.toml is missing"):
        run(copy)


@pytest.mark.parametrize("source_is_gone", [False, True])
def test_rows_outlive_their_manifest_and_its_spare(copy, source_is_gone):
    if source_is_gone:
        (copy.root / "inbox/posts.csv").unlink()
    remove_document(one(copy, "sources/*/hydrate.json"))
    with pytest.raises(DamagedFile, match=r"hydrate\.json is missing"):
        copy.source(copy.source_keys()[0]).sweep_if_idle()

    run(copy)

    assert query(copy, "SELECT count(*) FROM posts")[1] == [(120,)]
    assert funnel_of(WorkspaceState(copy), SECOND).dropped == (
        {} if source_is_gone else {"erased": 1}
    )


@pytest.fixture
def only_copy(copy):
    """The first week's rows, which their source no longer holds."""
    deliver(copy, POSTS[40:])
    run(copy)
    return one(copy, f"sources/*/{FIRST}-*")


def test_rows_with_no_other_copy_are_taken_from_the_backup_that_is_named(
    copy, only_copy, tmp_path, tagdrift_command
):
    back_up(copy, tmp_path / "backup")
    flip_a_bit(only_copy)
    flip_a_bit(one(copy, f"sources/*/{THIRD}-*"))  # which the source gives again
    with pytest.raises(DamagedFile, match=only_copy.name) as refusal:
        run(copy)
    assert str(tmp_path / "backup") in refusal.value.remedy

    assert tagdrift_command("-w", copy.root, "repair").status == 0
    run(copy)
    assert query(copy, "SELECT count(*) FROM posts")[1] == [(120,)]


def test_rows_with_no_copy_at_all_go_only_on_the_users_word(copy, only_copy, tagdrift_command):
    flip_a_bit(only_copy)
    refused = tagdrift_command("-w", copy.root, "repair")
    assert (refused.status, "repair --discard" in refused.err) == (1, True)
    assert only_copy.exists()

    assert tagdrift_command("-w", copy.root, "repair", "--discard").status == 0
    run(copy)
    assert funnel_of(WorkspaceState(copy), FIRST).dropped == {"lost": 40}
    assert query(copy, "SELECT count(*) FROM posts")[1] == [(80,)]


def test_a_pruned_week_stays_pruned_without_its_mark(copy):
    prune_weeks(copy, [FIRST])
    one(copy, f"weeks/{FIRST}/pruned.json").unlink()
    deliver(copy, POSTS, "again.csv")
    run(copy)
    assert WorkspaceState(copy).pruned(FIRST)


def test_a_damaged_encoder_that_was_trained_here_is_neither_used_nor_removed(copy, model):
    copy = configure(copy, classifier={"model": str(model), "epochs": 1})
    folder = train_encoder(copy, [FIRST, SECOND]).encoder_folder()
    build(copy := configure(copy, encoder__model=copy.portable(folder)))
    export = f"export.{WorkspaceState(copy).encoder}"
    flip_a_bit(folder / "model.safetensors")
    assert tagdrift.open(copy.root).suggest(TEXTS)  # from its export, which is sound
    copy.encoders().withdraw(export)
    for use in (run, lambda _: tagdrift.open(copy.root)):
        with pytest.raises(DamagedFile, match=folder.name):
            use(copy)
    assert folder.exists()


def flip_the_key(path):
    key = json.loads(path.read_bytes())["key"]
    path.write_text(path.read_text().replace(key, f"{int(key[0], 16) ^ 1:x}{key[1:]}"))


LEDGER_FAULTS = {
    "manifest deleted": ("erasures/ledger/ledger.json", HARMS["deleted"]),
    "manifest flipped": ("erasures/ledger/ledger.json", flip_a_bit),
    "entries deleted": ("erasures/ledger/entries-*", HARMS["deleted"]),
    "entries flipped": ("erasures/ledger/entries-*", flip_a_bit),
    "key flipped": ("workspace.json", flip_the_key),
    "key deleted": ("workspace.json", HARMS["deleted"]),
    "manifest and spare deleted": ("erasures/ledger/ledger.json", remove_document),
}


@pytest.mark.parametrize("fault", LEDGER_FAULTS)
def test_the_ledger_fails_closed_and_is_repaired_with_no_backup(copy, fault, tagdrift_command):
    suggester = tagdrift.open(copy.root)
    pattern, harm = LEDGER_FAULTS[fault]
    harm(path := one(copy, pattern))
    deliver(copy, [SECRET], "again.csv")

    for command in (["run"], ["suggest", "ba"], ["sql", "FROM posts"], ["backup", path / "no"]):
        refused = tagdrift_command("-w", copy.root, *command)
        assert (refused.status, refused.out) == (1, "")
        assert str(path) in refused.err
        assert "`tagdrift repair`" in refused.err
    suggester._follower._refreshed_at = 0
    with pytest.raises(DamagedLedger):
        suggester.suggest(TEXTS)

    assert tagdrift_command("-w", copy.root, "repair").status == 0
    run(copy)
    assert funnel_of(WorkspaceState(copy), SECOND).dropped == {"erased": 2}
    assert not suggests_secret(suggester)


def test_a_ledger_that_is_wholly_lost_takes_a_backups_copy(copy, tmp_path):
    back_up(copy, tmp_path / "backup")
    erase(copy, [POSTS[0]["id"]])
    shutil.rmtree(copy.root / "erasures")
    with pytest.raises(DamagedLedger, match="repair --ledger"):
        repair(copy)

    repair(copy, tmp_path / "backup.erasures.parquet")

    deliver(copy, [SECRET, POSTS[0]], "again.csv")
    run(copy)
    assert query(copy, "SELECT count(*) FROM posts")[1] == [(119,)]


@pytest.mark.parametrize("lost", ["ledger", "key"])
def test_with_nothing_left_an_empty_ledger_takes_the_users_word(copy, lost):
    if lost == "ledger":
        shutil.rmtree(copy.root / "erasures")
    else:
        for name in ("workspace.json", ".workspace.spare"):
            (copy.root / name).write_bytes(bytes(99))
    with pytest.raises(DamagedLedger, match="repair --discard"):
        repair(copy)
    with pytest.raises(DamagedLedger):
        run(copy)

    repair(copy, discard=True)

    assert erase(copy, [SECRET["id"]]).outcome == "nothing_matched"
    deliver(copy, [SECRET], "again.csv")
    run(copy)
    assert not suggests_secret(copy)


def test_another_workspaces_key_or_ledger_is_refused(copy, workspace, tmp_path):
    back_up(workspace, tmp_path / "theirs")
    with pytest.raises(tagdrift.TagdriftError, match="another workspace"):
        repair(copy, tmp_path / "theirs")
    shutil.copy(workspace.root / "workspace.json", copy.root)
    with pytest.raises(DamagedLedger, match="another key"):
        run(copy)


def test_commands_that_read_write_nothing_and_leave_the_erased_out(copy, tagdrift_command):
    def written():
        return {path: path.stat().st_mtime_ns for path in copy.root.rglob("*") if path.is_file()}

    queue(copy, [POSTS[0]["id"]], ["writer1"])
    left = [post["id"] for post in POSTS[1:] if post["author"] != "writer1"]
    before = written()

    found = tagdrift_command("-w", copy.root, "sql", "--json", "SELECT id FROM posts").rows
    assert sorted(row["id"] for row in found) == sorted(left)
    for command in (["status"], ["suggest", TEXTS[0]], ["sources", "list"], ["lookups"]):
        assert tagdrift_command("-w", copy.root, *command).status == 0
    assert "Erasures waiting" in tagdrift_command("-w", copy.root, "status").err
    assert written() == before


def test_only_a_swap_is_tried_again_and_it_ends_in_a_message(tmp_path):
    tries = []

    def failing_with(error):
        tries.append(error)
        raise error

    with pytest.raises(FileNotFoundError):
        retry_on_swap(lambda: failing_with(FileNotFoundError(2, "gone", "tokenizer.json")))()
    assert len(tries) == 1
    swapped = FileNotFoundError(2, "gone", "posts-0123456789abcdef.parquet")
    with pytest.raises(FileNotFoundError):
        retry_on_swap(lambda: failing_with(swapped))()
    assert len(tries) == 3
    with pytest.raises(TransientError):
        retry_on_swap(lambda: failing_with(InputsChanged()))()


@pytest.mark.parametrize("folder_exists", [False, True])
def test_a_new_workspace_is_closed_to_other_accounts(tmp_path, folder_exists):
    if folder_exists:
        (tmp_path / "new").mkdir(mode=0o755)
    Workspace.at(tmp_path / "new").create()
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700
