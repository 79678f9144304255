import shlex
import shutil

import duckdb
import pytest
from support.invented_posts import invent_posts, text_about, write_posts

from tagdrift.storage.workspace import Workspace


def test_from_a_file_to_suggestions_scores_and_views(orchestrated, tagdrift_command, tmp_path):
    posts = write_posts(tmp_path / "posts.csv", invent_posts("2020-W52..2021-W02"))
    first = tagdrift_command("run", posts, "--ranker", "distance")
    assert first.status == 0, first.err
    assert Workspace.open(orchestrated.root).settings.knn.ranker == "distance"

    weeks = tagdrift_command("status", "--json").rows
    assert [(week["week"], week["state"]) for week in weeks] == [
        ("2020-W52", "no earlier week"),
        ("2020-W53", "scored"),
        ("2021-W01", "scored"),
        ("2021-W02", "scored"),
    ]
    (answer,) = tagdrift_command("suggest", text_about(3), "--top", 2, "--json").rows
    assert answer["suggestions"][0]["hashtag"] == "Topic3"

    recall = "SELECT method, avg(value) v FROM metrics WHERE metric = 'recall_at_1' GROUP BY 1"
    means = {row["method"]: row["v"] for row in tagdrift_command("sql", recall, "--json").rows}
    assert means["knn"] > 0.6 > 0.2 > means["most_common"]

    # The commands that it ends with can be pasted.
    pasted = [shlex.split(line)[1:] for line in first.out.partition("Next:\n")[2].splitlines()]
    assert [tagdrift_command(*line).status for line in pasted if "up" not in line] == [0, 0, 0]

    assert tagdrift_command("run", posts).err == "Everything is up to date.\n"

    moved = tmp_path / "it's [moved]"
    shutil.move(orchestrated.root, moved)
    assert tagdrift_command("--workspace", moved, "run").err == "Everything is up to date.\n"
    with duckdb.connect(moved / "catalog.duckdb", read_only=True) as catalog:
        assert catalog.execute("SELECT count(*) FROM posts").fetchone() == (160,)


def test_demo_is_labelled_and_keeps_to_its_own_workspace(
    orchestrated, tagdrift_command, model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAGDRIFT_ENCODER__MODEL", str(model))
    monkeypatch.setenv("TAGDRIFT_PREFECT__API_URL", orchestrated.settings.prefect.api_url)
    Workspace.at("tagdrift-demo").create()
    shutil.copytree(orchestrated.state("mlflow"), tmp_path / "tagdrift-demo/state/mlflow")
    demo = tagdrift_command("demo")
    assert demo.status == 0, demo.err
    assert "generated" in demo.out
    assert demo.out.count("scored") == 7
    assert "--workspace tagdrift-demo suggest" in demo.out
    assert not orchestrated.source_keys()


def test_demo_refuses_a_workspace_of_real_posts(workspace, tagdrift_command, tmp_path):
    posts = write_posts(tmp_path / "posts.csv", invent_posts("2021-W01"))
    tagdrift_command("-w", workspace.root, "sources", "add", posts)
    assert "holds real posts" in tagdrift_command("-w", workspace.root, "demo").err


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in files}


HEADER = b"id,created_at,text\n"
GOOD = HEADER + b"a1,2021-01-05T10:00:00Z,ba be #one\n"


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"id,created_at\na1,2021-01-05\n", [], "text"),
        (HEADER + b"a1,soon,ba #one\n", [], "bad_date"),
        (HEADER + b"a1,2021-01-05,no hashtag here\n", [], "no_hashtag"),
        (b"", [], "empty"),
        (bytes(range(256)) * 4, [], "posts.csv"),
        (None, [], "No data file"),
        (GOOD, ["--weeks", "2021-W54"], "no week 54"),
        (GOOD, ["--weeks", "last"], "not a week"),
        (GOOD, ["--weeks", "2020-W10"], "They cover 2021-W01"),
        (GOOD, ["--encoder", "nobody/nothing"], "could not be fetched"),
        (GOOD, ["--encoder", "./nowhere"], "no model in"),
        (GOOD, ["--ranker", "best"], "exact-distance"),
    ],
)
def test_bad_input_gets_two_lines_and_changes_nothing(
    workspace, tagdrift_command, tmp_path, content, options, cause
):
    path = tmp_path / "posts.csv"
    if content is not None:
        path.write_bytes(content)
    before = contents(workspace.root)
    for root in (workspace.root, tmp_path / "new"):
        refused = tagdrift_command("--workspace", root, "run", path, *options)
        assert refused.status != 0
        assert cause in refused.err
        assert len(refused.err.partition("\n\n[read.columns]")[0].splitlines()) == 2
    assert contents(workspace.root) == before
    assert not (tmp_path / "new").exists()


def test_one_refused_file_keeps_the_others_out(workspace, tagdrift_command, tmp_path):
    good = write_posts(tmp_path / "a.csv", invent_posts("2021-W01"))
    (tmp_path / "b.csv").write_text("id,created_at\na1,2021-01-05\n")
    assert tagdrift_command("-w", workspace.root, "run", good, tmp_path / "b.csv").status == 1
    assert not workspace.source_keys()


def test_a_full_disk_is_named_and_leaves_nothing(
    workspace, tagdrift_command, tmp_path, monkeypatch
):
    from pathlib import Path

    posts = write_posts(tmp_path / "posts.csv", invent_posts("2021-W01"))
    before, real_open = contents(workspace.root), Path.open

    def open_on_full_disk(path, mode="r", *arguments, **options):
        is_written = "w" in mode and path.is_relative_to(workspace.root)
        return real_open(Path("/dev/full") if is_written else path, mode, *arguments, **options)

    if not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    monkeypatch.setattr(Path, "open", open_on_full_disk)
    assert tagdrift_command("-w", workspace.root, "run", posts).err.startswith("The disk is full")
    assert contents(workspace.root) == before


def test_cuda_without_a_gpu_is_an_error(workspace, tagdrift_command, tmp_path, monkeypatch):
    monkeypatch.setenv("TAGDRIFT_DEVICE", "cuda")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    posts = write_posts(tmp_path / "posts.csv", invent_posts("2021-W01"))
    assert "There is no GPU" in tagdrift_command("-w", workspace.root, "run", posts).err


def test_an_option_is_never_silently_overridden(workspace, tagdrift_command, monkeypatch):
    monkeypatch.setenv("TAGDRIFT_KNN__RANKER", "frequency")
    refused = tagdrift_command("-w", workspace.root, "run", "--ranker", "distance")
    assert "TAGDRIFT_KNN__RANKER would override" in refused.err


def test_a_folder_of_the_users_own_is_not_made_a_workspace(tagdrift_command, tmp_path):
    write_posts(tmp_path / "encoders/mine.csv", [])
    posts = write_posts(tmp_path / "posts.csv", invent_posts("2021-W01"))
    assert "already holds encoders" in tagdrift_command("-w", tmp_path, "run", posts).err
    assert {path.name for path in tmp_path.rglob("*")} == {"encoders", "mine.csv", "posts.csv"}
