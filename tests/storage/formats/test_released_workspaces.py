"""A workspace of any release opens whole, with its erasures in force, and encodes nothing again."""

import json
import shutil
from pathlib import Path

import pytest
from support.released_workspace import AUTHOR, ERASED, QUERIES, TEXTS, X_ID
from support.workspaces import build, deliver

from tagdrift.encoders.transformer import TransformerEncoder
from tagdrift.errors import DamagedLedger
from tagdrift.operations.backup import back_up, restore
from tagdrift.operations.repair import repair
from tagdrift.pipeline.stages.filter import funnel_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.views import query
from tagdrift.storage.damage import verify
from tagdrift.storage.identity import FORMAT
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def released(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)  # its encoder's path is relative
    return Workspace.open("workspace")


@pytest.fixture
def assert_answers_as_released(tagdrift_command):
    def check(workspace):
        expected = json.loads(Path("answers.json").read_text())
        for name, sql in QUERIES.items():
            assert (
                tagdrift_command("-w", workspace.root, "sql", "--json", sql).rows == expected[name]
            )
        for text, wanted in zip(TEXTS, expected["suggest"], strict=True):
            (found,) = tagdrift_command("-w", workspace.root, "suggest", "--json", text).rows
            assert found["suggestions"][0]["hashtag"] == wanted["suggestions"][0]["hashtag"]

    return check


def shards_of(workspace):
    return {path: path.stat().st_mtime_ns for path in workspace.root.glob("weeks/*/shard-*")}


def test_it_is_read_as_it_is_and_a_run_builds_nothing_again(
    released, assert_answers_as_released, monkeypatch
):
    assert_answers_as_released(released)
    shards = shards_of(released)

    with monkeypatch.context() as patch:
        patch.delattr(TransformerEncoder, "encode")
        build(released)

    assert released.identity.format == FORMAT
    assert shards_of(released) == shards
    assert WorkspaceState(released).pruned(Week("2021-W01"))
    assert not verify(released, everything=True).damage
    assert_answers_as_released(released)


def test_what_its_ledger_excludes_stays_excluded(released):
    later = {"created_at": "2021-02-03T10:00:00Z", "text": "ba zu #Erased"}
    rows = [post | later for post in ERASED]
    rows += [rows[1] | {"id": f"x{X_ID}"}, rows[2] | {"id": "new", "author": AUTHOR.upper()}]
    deliver(released, [*ERASED, *rows], "again.csv")
    build(released)
    assert query(released, "FROM hashtags WHERE hashtag = 'erased'")[1] == []
    assert funnel_of(WorkspaceState(released), Week("2021-W05")).dropped == {"erased": 5}


@pytest.mark.parametrize("lost", ["sources/*/hydrate.json", "erasures/ledger/ledger.json"])
def test_a_manifest_lost_before_the_upgrade_costs_nothing(released, lost):
    posts = query(released, QUERIES["posts"])
    next(released.root.glob(lost)).unlink()
    if "ledger" in lost:
        with pytest.raises(DamagedLedger):
            build(released)
        repair(released)
    deliver(released, ERASED, "again.csv")
    build(released)
    assert query(released, QUERIES["posts"]) == posts


def test_it_is_backed_up_and_restored(released, assert_answers_as_released, tmp_path):
    back_up(released, tmp_path / "backup")
    restored = restore(tmp_path / "backup", Workspace.at(tmp_path / "restored"))
    assert_answers_as_released(restored.workspace)


@pytest.mark.parametrize("harm", ["changed", "deleted"])
def test_a_key_damaged_before_the_upgrade_is_taken_from_a_backup(released, tmp_path, harm):
    back_up(released, tmp_path / "backup")
    path, key = released.root / "workspace.json", released.identity.key
    path.write_text(
        path.read_text().replace(key, key[::-1])
    ) if harm == "changed" else path.unlink()
    with pytest.raises(DamagedLedger, match=r"backup\.json"):
        repair(Workspace.unchecked(released.root))
    shutil.copy(tmp_path / "backup/backup.json", path)
    deliver(released, ERASED, "again.csv")
    build(released)
    assert query(released, "FROM hashtags WHERE hashtag = 'erased'")[1] == []
