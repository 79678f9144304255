import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.erasing import SECRET, TEXT, erase, suggests_secret
from support.forensics import files_with, vectors_of
from support.invented_posts import invent_posts, text_about
from support.running import eventually
from support.workspaces import StageEncoder, build, configure, deliver

import tagdrift
from tagdrift.encoders.interface import load_encoder
from tagdrift.ledger.hiding import hidden, hide, unhide
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.ledger.requests import queue, receipt
from tagdrift.operations.backup import back_up, restore
from tagdrift.operations.prune import prune_weeks
from tagdrift.operations.repair import heal
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.stages import encode
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.pipeline.stages.filter import FILTER, funnel_of
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.baselines import train_encoder, trained_model
from tagdrift.privacy.erasure.carry_out import carry_out, finish_pending
from tagdrift.storage import atomic
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.purge import purge_mlflow
from tagdrift.weeks import Week

FIRST, SECOND, THIRD = (Week(f"2021-W0{number}") for number in (1, 2, 3))


@pytest.fixture
def encoded_texts(monkeypatch):
    texts, original = [], StageEncoder.encode

    def recording(self, batch, *more):
        texts.extend(batch)
        return original(self, batch, *more)

    monkeypatch.setattr(StageEncoder, "encode", recording)
    return texts


def test_the_receipt_counts_each_store_and_nothing_is_encoded(built, encoded_texts):
    vectors = vectors_of(built, TEXT)
    done = erase(built, [SECRET["id"]])
    assert (done.outcome, done.posts, done.weeks, done.verified) == ("erased", 1, [SECOND], True)
    assert done.stores == {"sources": 1, "weeks": 1, "vectors": 1, "shard_entries": 1}
    assert "models/linear-2021-W01..2021-W02" in done.removed
    assert built.model_names() == ["linear-2021-W01"]
    assert "inbox/posts.csv" in done.outside_reach[0]
    assert receipt(built, done.request) == done
    assert not encoded_texts
    assert not files_with(built.root, ["zuqmark"], vectors)
    for _ in ("as rewritten", "as read again"):
        assert funnel_of(WorkspaceState(built), SECOND).dropped == {"erased": 1}
        hydrate_sources(built, force=True)


def test_only_a_post_that_is_let_back_in_is_encoded_and_on_the_cpu(
    built, encoded_texts, monkeypatch
):
    built = configure(built, filter__top_hashtags=1)
    rows = [
        {
            "id": f"{tag}{n}",
            "created_at": "2021-01-26T10:00:00Z",
            "text": f"{tag} {'ba ' * n}#{tag}",
        }
        for tag, n in [("top", 1), ("top", 2), ("rare", 1)]
    ]
    deliver(built, rows, "more.csv")
    build(built, "2021-W04")
    encoded_texts.clear()
    for name in "has_gpu", "_torch_has_gpu":  # which any work on it would find missing
        monkeypatch.setattr(f"tagdrift.neural.devices.{name}", lambda: True)
    load_encoder.cache_clear()
    assert erase(built.with_settings({"device": "auto"}), ["top1", "top2"]).encoded == 1
    assert encoded_texts == ["rare ba"]


@pytest.mark.parametrize("ranker", ["frequency", "exact-distance"])
def test_a_queued_request_is_honoured_by_the_next_answer(built, ranker):
    built = configure(built, knn__ranker=ranker)
    suggester, texts = tagdrift.open(built.root), [TEXT, *map(text_about, range(8))]
    assert suggests_secret(suggester)
    topics = [post["id"] for post in invent_posts("2021-W01..2021-W03") if "Topic3" in post["text"]]
    request = queue(built, [SECRET["id"], *topics], ["writer1", "writer2"])
    assert receipt(built, request).outcome == "queued"
    assert not suggests_secret(suggester)
    at_once = suggester.suggest(texts)
    carry_out(built, request, purge_mlflow)
    assert at_once == tagdrift.open(built.root).suggest(texts)


def test_a_request_that_matches_nothing_keeps_later_posts_out(built):
    assert erase(built, ["later"], ["@NewComer"]).outcome == "nothing_matched"
    deliver(
        built, [SECRET | {"id": "later"}, SECRET | {"id": "n", "author": "newcomer"}], "new.csv"
    )
    build(built)
    assert funnel_of(WorkspaceState(built), SECOND).dropped == {"erased": 2}
    assert not files_with(built.root, ["newcomer"])


def test_an_author_takes_no_other_post_that_has_the_same_id(built):
    other = SECRET | {"author": "other", "created_at": "2021-01-19T10:00:00Z"}
    deliver(built, [other], "other.csv")
    build(built)
    assert erase(built, authors=[SECRET["author"]]).weeks == [SECOND]
    assert suggests_secret(built, other["author"])


def test_a_model_that_started_from_one_that_saw_them_goes_too(built, model):
    built = configure(built, classifier={"model": str(model), "epochs": 1})
    first = train_encoder(built, [FIRST, SECOND])
    built = configure(built, classifier__model=built.portable(first.encoder_folder()))
    deliver(built, invent_posts("2021-W04"), "next.csv")
    build(built)
    heir = train_encoder(built, [THIRD, Week("2021-W04")])
    done = erase(built, [SECRET["id"]], allow_costly=True)
    assert {f"models/{first.name}", f"models/{heir.name}"} <= set(done.removed)


def test_killed_at_any_write_it_serves_nothing_and_is_finished(built, tmp_path, monkeypatch):
    vectors, kills = vectors_of(built, TEXT), []
    request = queue(built, authors=["zuqmarkwriter"])
    with monkeypatch.context() as patch:
        patch.setattr(
            atomic,
            "_flush",
            lambda _: kills.append(shutil.copytree(built.root, tmp_path / str(len(kills)))),
        )
        whole = carry_out(built, request, purge_mlflow)
    assert len(kills) > 20
    for killed in map(Workspace.open, kills):
        assert not suggests_secret(killed)
        finish_pending(killed, purge_mlflow)
        done = receipt(killed, request)
        assert (done.outcome, done.stores, done.removed) == ("erased", whole.stores, whole.removed)
        (killed.root / "catalog.duckdb").unlink(missing_ok=True)  # it names the first folder
        assert not files_with(killed.root, ["zuqmark"], vectors)


def test_an_encoding_under_way_yields_and_keeps_its_other_vectors(built, monkeypatch):
    week, erasures, original = Week("2021-W04"), [], StageEncoder.encode
    monkeypatch.setattr(encode, "POSTS_PER_PART", {"cpu": 10, "cuda": 10})
    deliver(built, rows := invent_posts(week), "next.csv")
    hydrate_sources(built)
    FILTER.run(built, week)

    def interrupted(self, *arguments):
        erasures.append(pool.submit(erase, built, [rows[0]["id"]]))
        eventually(lambda: FILTER.is_stale(WorkspaceState(built), week), pause=0.01)
        return original(self, *arguments)

    with ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:
        patch.setattr(StageEncoder, "encode", interrupted)
        ENCODE.run(built, week)
    (erasure,) = erasures
    assert erasure.result().verified
    build(built)
    assert ENCODE.result(WorkspaceState(built), week).encoded == 30
    assert INDEX.result(WorkspaceState(built), week).posts == 39


def test_an_erasure_that_cannot_be_finished_bars_no_repair(built):
    (key,) = built.source_keys()
    deliver(built, [SECRET | {"id": "second", "text": "ba #x"}], "second.csv")
    build(built)
    queue(built, ["second"])
    built.source(key).path(WorkspaceState(built).hydrated[key], SECOND).unlink()
    assert finish_pending(built, purge_mlflow) == []
    heal(built)
    assert [done.outcome for done in finish_pending(built, purge_mlflow)] == ["erased"]


def test_an_mlflow_outage_leaves_it_incomplete(built):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        done = erase(built.with_settings({"mlflow.tracking_uri": address}), [SECRET["id"]])
    assert (done.outcome, done.verified) == ("incomplete", True)
    assert done.to_complete.endswith("erase --complete")
    completed = carry_out(built, done.request, purge_mlflow)
    assert (completed.outcome, completed.stores) == ("erased", done.stores)


def test_the_verifying_pass_sees_what_was_missed(built, monkeypatch):
    monkeypatch.setattr("tagdrift.privacy.erasure.rewrite.rebuild_week", lambda *_: 0)
    done = erase(built, [SECRET["id"]])
    assert (done.outcome, done.verified) == ("incomplete", False)


def test_neural_models_go_only_when_asked_and_a_served_one_never(built, model):
    built = configure(built, classifier={"model": str(model), "epochs": 1})
    prompted = built.with_settings({"encoder.prompt": "ba "})
    spare, served = (train_encoder(prompted, weeks) for weeks in ([SECOND, THIRD], [FIRST, SECOND]))
    built = configure(built, encoder__model=built.portable(served.encoder_folder()))
    build(built)
    prune_weeks(built, [FIRST, SECOND])  # so that only keyed hashes tell what they saw

    done = erase(built, authors=["ZUQMARKWRITER"])
    assert (done.outcome, done.weeks, len(done.kept)) == ("incomplete", [SECOND], 2)
    assert f"run --encoder {model} --prompt 'ba ' && " in done.to_complete
    assert carry_out(built, done.request, purge_mlflow, allow_costly=True).outcome == "incomplete"
    assert built.model_names() == [served.name]

    build(built := configure(built, encoder__model=str(model)))
    done = carry_out(built, done.request, purge_mlflow)
    assert done.outcome == "erased"
    assert {f"models/{spare.name}", f"models/{served.name}"} <= set(done.removed)
    assert len(list(built.week(THIRD).folder.glob("index.*"))) == 1
    assert not ledger_manifest(built).incomplete


def test_no_later_run_deletes_a_neural_baseline_unasked(built, model):
    built = configure(built, classifier={"model": str(model), "epochs": 1})
    baseline = trained_model(built, built.settings.classifier, [FIRST, SECOND])
    done = erase(built, [SECRET["id"]])
    build(built)
    assert done.outcome == "incomplete"
    assert baseline.name in built.model_names()
    carry_out(built, done.request, purge_mlflow, allow_costly=True)
    assert baseline.name not in built.model_names()


def test_a_restore_serves_nothing_erased_since_even_from_a_moved_backup(built, tmp_path):
    back_up(built, tmp_path / "backup")
    assert "erases them again" in erase(built, [SECRET["id"]]).outside_reach[1]
    (tmp_path / "backup").rename(tmp_path / "moved")
    assert "not reached" in erase(built, ["other"]).outside_reach[0]
    restored = restore(tmp_path / "moved", Workspace.at(tmp_path / "restored")).workspace
    assert not suggests_secret(restored)
    assert [done.posts for done in finish_pending(restored, purge_mlflow)] == [1]
    assert not files_with(restored.root, ["zuqmark"])


def test_a_rotated_backup_is_restored_without_what_was_erased_since(built, tmp_path):
    back_up(built, tmp_path / "backup")
    (tmp_path / "backup").rename(tmp_path / "older")
    back_up(built, tmp_path / "backup")
    erase(built, [SECRET["id"]])
    assert not suggests_secret(
        restore(tmp_path / "older", Workspace.at(tmp_path / "restored")).workspace
    )


def test_a_week_outside_the_window_can_wait_for_its_shards(built, encoded_texts):
    built = configure(built, knn__weeks=1)
    assert erase(built, [SECRET["id"]], lazily=True).verified
    assert not INDEX.result(WorkspaceState(built), SECOND)
    build(built)
    assert INDEX.result(WorkspaceState(built), SECOND).posts == 40
    assert not encoded_texts


def test_hiding_can_be_undone(built):
    suggester = tagdrift.open(built.root)
    assert hide(built, [SECRET["id"]], reason="protected") == [SECOND]
    assert not suggests_secret(suggester)
    assert hidden(built).select("id", "by", "reason").rows() == [(SECRET["id"], "id", "protected")]
    since = hidden(built)["since"][0]
    assert hide(built, [SECRET["id"]], reason="protected") == []
    assert hidden(built)["since"][0] == since
    build(built)
    assert funnel_of(WorkspaceState(built), SECOND).dropped == {"hidden": 1}
    assert unhide(built, [SECRET["id"]]) == [SECOND]
    build(built)
    assert suggests_secret(built)
    assert hidden(built).is_empty()


def test_any_result_that_says_refit_goes_but_scores_and_curves_stay(built):
    leading = Manifest(fingerprint="", on_erase="refit", hashtag="zuqmarktag")
    curve = Manifest(fingerprint="", on_erase="refit", weeks=[SECOND])
    for store, name, manifest in [
        (built.week(FIRST), "leading", leading),
        (built.week(SECOND), "leading", leading),
        (built.week(THIRD), "leading", leading.model_copy(update={"weeks": [SECOND, THIRD]})),
        (built.study("paper.report"), "curve.knn", curve),
    ]:
        with store.writing() as writer:
            writer.publish(name, manifest)
    scores = built.week(THIRD).read_all(Manifest, "score.*")
    done = erase(built, [SECRET["id"]])
    assert [week for week in built.weeks() if built.week(week).read("leading", Manifest)] == [FIRST]
    assert {"leading", "linear", "trends"} <= set(done.removed_kinds)
    assert scores
    assert built.week(THIRD).read_all(Manifest, "score.*").keys() == scores.keys()
    assert built.study("paper.report").read("curve.knn", Manifest)
