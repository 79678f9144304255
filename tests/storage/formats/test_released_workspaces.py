"""A workspace of any release opens whole, with its erasures in force, and encodes nothing again."""

import json
import shutil
from functools import partialmethod
from pathlib import Path

import polars as pl
import pytest
from support.api_server import running
from support.drifting_posts import run_study
from support.released_workspace import AUTHOR, ERASED, QUERIES, TEXTS, X_ID
from support.tiny_models import save_tiny_encoder
from support.workspaces import StageEncoder, build, configure, deliver

import tagdrift
from tagdrift.errors import DamagedLedger
from tagdrift.methods.options import KNN_METHODS
from tagdrift.operations.backup import back_up, restore
from tagdrift.operations.repair import repair
from tagdrift.pipeline.compare import compare
from tagdrift.pipeline.pins import pin_encoder
from tagdrift.pipeline.served_window import NO_MODEL, served_window
from tagdrift.pipeline.stages.evaluate import EVALUATE
from tagdrift.pipeline.stages.filter import FILTER, funnel_of
from tagdrift.pipeline.stages.retrain import RETRAIN
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import stored_models
from tagdrift.pipeline.views import query
from tagdrift.research.change.run import change_hashtags
from tagdrift.research.study.design import Study
from tagdrift.serving import follower
from tagdrift.storage.damage import verify
from tagdrift.storage.identity import FORMAT
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

of_format_1 = pytest.mark.parametrize("released", [1], indirect=True)


@pytest.fixture(params=range(1, FORMAT + 1), ids="format-{}".format)
def released(request, tmp_path, monkeypatch):
    archive = Path(__file__).with_name(f"format-{request.param}.tar.xz")
    shutil.unpack_archive(archive, tmp_path)
    monkeypatch.chdir(tmp_path)  # its encoder's path is relative
    return Workspace.open("workspace")


@pytest.fixture
def assert_answers_as_released(tagdrift_command):
    def check(workspace, is_scored_again=False):
        expected = json.loads(Path("answers.json").read_text())
        rows = {
            name: tagdrift_command("-w", workspace.root, "sql", "--json", sql).rows
            for name, sql in QUERIES.items()
        }
        assert rows["posts"] == expected["posts"]
        if is_scored_again:
            assert [row for row in expected["metrics"] if row not in rows["metrics"]] == [
                row for row in expected["metrics"] if is_of_an_earlier_ranker(row, rows["metrics"])
            ]
        else:
            assert rows["metrics"] == expected["metrics"]
        for text, wanted in zip(TEXTS, expected["suggest"], strict=True):
            (found,) = tagdrift_command("-w", workspace.root, "suggest", "--json", text).rows
            assert found["suggestions"][0]["hashtag"] == wanted["suggestions"][0]["hashtag"]

    return check


def is_of_an_earlier_ranker(row, today):
    """And so has another value now, in a week that could be scored again."""
    is_rescored = any((new["week"], new["method"]) == (row["week"], "knn_live") for new in today)
    return is_rescored and row["method"] in KNN_METHODS and row not in today


def shards_of(workspace):
    return {path: path.stat().st_mtime_ns for path in workspace.root.glob("weeks/*/shard-*")}


def test_it_is_read_as_it_is_and_a_run_builds_nothing_again(
    released, assert_answers_as_released, monkeypatch
):
    assert_answers_as_released(released)
    shards, models = shards_of(released), stored_models(released)
    lacks_drafts = released.identity.format == 1
    encoded, encode = [], StageEncoder.encode

    with monkeypatch.context() as patch:
        patch.setattr(
            StageEncoder,
            "encode",
            lambda self, texts, *more: encoded.extend(texts) or encode(self, texts, *more),
        )
        build(released)

    assert bool(encoded) == lacks_drafts
    assert not {text for (text,) in query(released, "SELECT text FROM posts")[1]} & {*encoded}
    assert models
    assert stored_models(released) == models
    assert not served_window(released).lacks_model
    assert released.identity.format == FORMAT
    assert shards_of(released) == shards
    assert WorkspaceState(released).pruned(Week("2021-W01"))
    assert not verify(released, everything=True).damage
    assert_answers_as_released(released, is_scored_again=True)


@of_format_1
def test_its_posts_stay_in_their_file_if_polars_would_write_other_bytes(released, monkeypatch):
    shards, write = (
        shards_of(released),
        partialmethod(pl.DataFrame.write_parquet, compression="lz4"),
    )
    monkeypatch.setattr(pl.DataFrame, "write_parquet", write)
    build(released)
    assert shards_of(released) == shards


@of_format_1
def test_until_its_first_run_it_is_served_by_votes_and_says_so(
    released, tagdrift_command, monkeypatch
):
    for command in (["suggest", TEXTS[0]], ["status"]):
        assert tagdrift_command("-w", released.root, *command).err.count(NO_MODEL) == 1
    statuses = tagdrift_command("-w", released.root, "status", "--json").rows
    assert not any(status["fitted"] for status in statuses)
    with running(released.root) as api:
        health = api.get("/health").json()
    assert (health["fitted"], health["problem"]) == (False, NO_MODEL)

    warnings = []
    monkeypatch.setattr(follower.log, "warning", warnings.append)
    opened = tagdrift.open(released.root)
    opened.refresh()
    assert opened.suggest(TEXTS, explain=True)[0][0].evidence.keys() == {"votes"}
    build(released)
    opened.refresh()
    assert "meaning" in opened.suggest(TEXTS, explain=True)[0][0].evidence
    assert warnings == [NO_MODEL]


@of_format_1
def test_scores_that_no_run_refreshes_stay(released):
    on_request, sql = (
        configure(released, retrain__methods=[]),
        "FROM metrics WHERE method = 'linear'",
    )
    scores = query(on_request, sql)
    assert "2021-W05" in str(scores)
    build(on_request)
    assert query(on_request, sql) == scores


@of_format_1
def test_its_rankers_scores_are_not_shown_as_another_encoders(released):
    newest = "SELECT DISTINCT method FROM metrics WHERE week = '2021-W05'"
    assert ("knn",) in query(released, newest)[1]
    switched = configure(released, encoder__model=str(save_tiny_encoder(Path("other"), seed=1)))
    pin_encoder(switched)
    assert query(switched, newest)[1] == []


@of_format_1
def test_research_and_training_need_only_its_weeks_filtered_by_todays_rules(released):
    state = WorkspaceState(released)
    for week in filter(state.rows, state.weeks):
        assert FILTER.is_stale(state, week)
        FILTER.run(released, week)
    last = Week("2021-W05")
    change_hashtags(released, "2021-W04", last)
    RETRAIN.run(released, last, methods=["linear"])
    EVALUATE.run(released, last, False, ["linear"])
    run_study(released, ["knn", "knn_live"])
    assert compare(released, released.with_settings({"knn.ranker": "frequency"}), [last]).weeks
    study = Study(released)
    due = {cell.entrant.name for job in study.jobs(["knn"]) for cell in study.due(job)}
    assert due == {"knn"}  # which now has drafts to learn from


@of_format_1
def test_its_settings_may_name_feature_groups_that_have_gone(released):
    with (released.root / "tagdrift.toml").open("a") as settings:
        settings.write('\n[knn]\nevidence = ["meaning", "invented", "peers"]\n')
    build(workspace := Workspace.open(released.root))
    (best, *_), *_ = tagdrift.open(workspace.root).suggest(TEXTS, explain=True)
    assert best.evidence.keys() == {"meaning", "spelling", "likely_author"}


def test_what_its_ledger_excludes_stays_excluded(released):
    later = {"created_at": "2021-02-03T10:00:00Z", "text": "ba zu #Erased"}
    rows = [post | later for post in ERASED]
    rows += [rows[1] | {"id": f"x{X_ID}"}, rows[2] | {"id": "new", "author": AUTHOR.upper()}]
    if released.identity.format > 1:
        del rows[0]  # another post may have the same row number
    deliver(released, [*ERASED, *rows], "again.csv")
    build(released)
    assert query(released, "FROM hashtags WHERE hashtag = 'erased'")[1] == []
    assert funnel_of(WorkspaceState(released), Week("2021-W05")).dropped == {"erased": len(rows)}


@pytest.mark.parametrize("lost", ["sources/*/hydrate.json", "erasures/ledger/ledger.json"])
@of_format_1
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
@of_format_1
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
