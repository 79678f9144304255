import subprocess
import sys

import duckdb
import pytest
from support.invented_posts import invent_posts
from support.workspaces import build, configure, deliver

from tagdrift.errors import UsageError
from tagdrift.methods.options import KNN_METHODS
from tagdrift.pipeline.views import query, refresh_catalog
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import InputsChanged
from tagdrift.weeks import Week


def test_a_file_lives_while_any_manifest_names_it(workspace):
    store = workspace.week(Week("2021-W01"))
    with store.writing() as writer:
        files = {"data": writer.add("data.bin", lambda file: file.write(b"kept"))}
        writer.add("data.bin", lambda file: file.write(b"never published"))
        for name in ("first", "second"):
            writer.publish(name, Manifest(fingerprint="", files=files))
        writer.retract("first")
    assert {path.name for path in store.folder.iterdir()} == {
        "second.json",
        ".second.spare",
        files["data"],
    }


def test_the_sweep_leaves_what_someone_else_put_in_a_store(workspace):
    notes = workspace.week(Week("2021-W01")).folder / "notes.txt"
    notes.parent.mkdir(parents=True)
    notes.touch()
    with workspace.week(Week("2021-W01")).writing():
        pass
    assert notes.exists()


def test_nothing_is_swapped_in_once_its_inputs_have_moved(workspace):
    store = workspace.week(Week("2021-W01"))
    with pytest.raises(InputsChanged), store.writing() as writer:
        writer.publish("result", Manifest(fingerprint="old"), wanted=lambda: "new")
    assert not store.folder.exists()


@pytest.fixture
def built(workspace):
    deliver(workspace, invent_posts("2021-W01..2021-W02"))
    build(workspace)
    refresh_catalog(workspace)
    return workspace


def test_every_data_file_has_an_owner(built):
    owned = {store.folder / name for store in built.stores() for name in store.data_files()}
    files = [path for path in built.root.rglob("*") if path.is_file()]
    files = [path for path in files if owned.isdisjoint([path, *path.parents])]
    others = {
        built.portable(path) for path in files if path.suffix not in (".json", ".spare", ".lock")
    }
    assert others == {"tagdrift.toml", "catalog.duckdb", "inbox/posts.csv", "state/catalog.digest"}


VIEWS = {
    "posts": ["id", "week", "created_at", "author", "text"],
    "post_hashtags": ["post_id", "week", "hashtag"],
    "hashtags": ["week", "hashtag", "posts", "rank"],
    "metrics": ["week", "method", "encoder", "setting", "metric", "value"],
}


@pytest.mark.parametrize("view", VIEWS)
def test_views_exist_before_there_are_posts(workspace, view):
    assert query(workspace, f"SELECT {', '.join(VIEWS[view])} FROM {view}") == (VIEWS[view], [])


def test_hashtags_are_ranked_by_use_and_then_by_name(built):
    _, rows = query(built, "FROM hashtags WHERE week = '2021-W01' ORDER BY rank")
    assert [row[1:] for row in rows[:2]] == [("topic0", 5, 1), ("topic1", 5, 2)]


def test_columns_of_one_name_are_both_kept(workspace):
    assert query(workspace, "SELECT 1 a, 2 a") == (["a", "a_1"], [(1, 2)])


def test_metrics_hold_only_scores_of_todays_settings(built):
    methods = "SELECT method FROM metrics WHERE metric = 'recall_at_5' ORDER BY 1"
    changed = configure(built, knn__neighbours=3)
    others = [("knn_paper",), ("linear",), ("most_common",)]
    assert query(changed, methods)[1] == others
    build(changed)
    assert query(changed, methods)[1] == sorted([*zip(KNN_METHODS), *others])


@pytest.mark.parametrize(
    "sql", ["DROP VIEW posts", "COPY posts TO '{}'", "SELECT 1; COPY posts TO '{}'", "", "FROM no"]
)
def test_sql_takes_one_query_and_nothing_else(built, tmp_path, sql):
    with pytest.raises(UsageError):
        query(built, sql.format(tmp_path / "leak.csv"))
    assert not (tmp_path / "leak.csv").exists()


def test_an_open_catalog_blocks_no_run(built):
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", hold, built.root / "catalog.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tool:
        tool.stdout.readline()
        deliver(built, invent_posts("2021-W03"), "more.csv")
        build(built)
        refresh_catalog(built)
        tool.communicate(b"\n")
    with duckdb.connect(built.root / "catalog.duckdb", read_only=True) as catalog:
        assert catalog.execute("SELECT count(*) FROM posts").fetchone() == (120,)
