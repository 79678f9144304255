"""The study's jobs, with tiny models and without Prefect."""

import shutil

import numpy as np
import polars as pl
import pytest
from support.drifting_posts import run_study
from support.invented_posts import invent_posts
from support.workspaces import build, configure, deliver

from tagdrift.encoders.pinning import note_training
from tagdrift.errors import UsageError
from tagdrift.evaluation import evaluator
from tagdrift.evaluation.buckets import Setting, buckets_of, spread
from tagdrift.methods import registry
from tagdrift.methods.classifier import Classifier
from tagdrift.methods.linear import Linear
from tagdrift.methods.options import KNN_METHODS
from tagdrift.methods.seq2seq import Seq2Seq
from tagdrift.operations.prune import prune_weeks
from tagdrift.pipeline import history
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.research.study.design import Study
from tagdrift.research.study.options import METHODS
from tagdrift.research.study.publish import export, publish_report, report_files
from tagdrift.research.study.run import run_job
from tagdrift.research.study.vectors import WeekVectors
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, parse_weeks

NT, STATIC, ADAPTED = Setting
WEEKLY_METHODS = [method for method in METHODS if method not in ("knn_daily", "knn_live")]


def due_jobs(workspace, methods=()):
    study = Study(workspace)
    return [str(job) for job in study.jobs(methods) if study.due(job)]


def test_buckets_are_consecutive_and_whole():
    buckets = buckets_of(parse_weeks("2020-W51..2021-W08"), train=2, test=1)
    assert [bucket.test for bucket in buckets] == [("2020-W53",), ("2021-W03",), ("2021-W06",)]
    assert buckets[1].train == ("2021-W01", "2021-W02")
    assert [spread(buckets, n) for n in (1, 2, 9)] == [buckets[:1], buckets[::2], buckets]


@pytest.mark.parametrize("method", ["knn_paper", "knn", "linear", "classifier", "seq2seq"])
def test_each_method_learns_the_rule_of_the_bucket_it_was_given(finished, method):
    _, results = finished

    def recall(setting, **where):
        return results.mean(metric="recall_at_1", method=method, setting=setting, **where)

    assert min(recall(NT, bucket=1), recall(NT, bucket=2)) > 55
    assert recall(ADAPTED, test_week="2021-W08") > 55
    assert recall(STATIC, test_week="2021-W04") == recall(ADAPTED, test_week="2021-W04") > 55
    assert recall(STATIC, test_week="2021-W08") < 15


def test_adapted_scores_are_the_weekly_ones_of_a_window_as_long(finished, unstudied):
    build(workspace := configure(unstudied, knn__weeks=3, knn__years=0))
    results = finished[1]
    for week in map(Week, ("2021-W04", "2021-W08")):
        for method, scored in scores_of(WorkspaceState(workspace), week).items():
            if week != "2021-W04" and method in KNN_METHODS:
                continue  # the weekly ranker's examples saw the weeks before the bucket too
            setting = registry.METHODS[method].setting
            part = "methods" if setting == ADAPTED else setting
            for metric in ("recall_at_5", "ndcg_at_5"):
                ours = results.mean(part, metric, method=method, setting=setting, test_week=week)
                assert ours == pytest.approx(100 * scored.metrics[metric])
    (panel,) = results.panels
    assert panel.methods == WEEKLY_METHODS
    for setting in Setting:
        mean = results.mean(method="seq2seq", setting=setting)
        assert panel.recall("seq2seq", setting).value == pytest.approx(mean)


def test_the_daily_and_live_scores_are_labelled_and_stand_beside_knn_alone(finished):
    _, results = finished
    rows = results.scores.filter(pl.col("method").is_in(["knn_daily", "knn_live"]))
    assert set(rows.select("method", "setting").rows()) == {
        ("knn_daily", "daily"),
        ("knn_live", "live"),
    }
    files = report_files(results)
    labels = [line.split(",")[:2] for line in files["tables/daily.csv"].splitlines()[1:]]
    assert labels == [["knn", "Tw/A"], ["knn_daily", "daily"], ["knn_live", "live"]]
    assert [name for name in files if name.endswith(".csv") and "knn_live" in files[name]] == [
        "tables/daily.csv"
    ]


def test_scores_are_stale_once_they_would_be_measured_otherwise(finished, monkeypatch):
    workspace, _ = finished
    assert not due_jobs(workspace)
    monkeypatch.setattr("tagdrift.research.study.design.METRICS_VERSION", 0)
    assert due_jobs(workspace) == list(map(str, Study(workspace).jobs()))


def test_a_shared_search_ranks_as_a_search_of_its_own(finished, unstudied):
    workspace = configure(unstudied, knn__ranker="frequency", knn__neighbours=3)
    build(workspace)
    weekly = [
        scores_of(WorkspaceState(workspace), Week(w))["knn"].metrics
        for w in ("2021-W04", "2021-W08")
    ]
    shared = finished[1].mean("ranking", ranker="frequency", neighbours=3)
    assert shared == pytest.approx(100 * np.mean([metrics["recall_at_5"] for metrics in weekly]))
    assert shared != finished[1].mean(method="knn_paper", setting=ADAPTED)


@pytest.mark.parametrize("exact_up_to", [50_000, 0])
def test_no_test_post_reaches_training_or_shards(
    workspace, tiny_settings, monkeypatch, tmp_path, exact_up_to
):
    """Each post has a hashtag of its own, which only it or a copy of it could give away."""
    rows = invent_posts("2021-W01..2021-W04", per_week=110)
    for number, row in enumerate(rows):
        row["text"] = f"{row['text'].partition('#')[0]} #own{number}"
    for first, second in zip(rows[:60], rows[110:170], strict=True):
        second["text"] = first["text"]
    for first, second in zip(rows[60:110], rows[220:270], strict=True):
        second["id"], second["text"] = first["id"], "ba " + first["text"]
    workspace = configure(workspace, **tiny_settings, search__exact_up_to=exact_up_to)
    workspace = configure(workspace, classifier__epochs=1, seq2seq__epochs=1)
    deliver(workspace, rows)
    build(workspace)

    trained_on, searched = [], []

    def spy(owner, name, note):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: (note(*given), real(*given))[1])

    spy(Linear, "fit", lambda posts, _: trained_on.append(posts))
    for network in (Classifier, Seq2Seq):
        spy(network, "prepare", lambda _, posts: trained_on.append(posts))
    spy(history, "build_shards", lambda vectors, *_: searched.append(len(vectors)))
    results = run_study(workspace, ["classifier", "seq2seq"] if exact_up_to else ["knn"])
    export(workspace, "default", tmp_path / "out")

    predictions = pl.read_parquet(tmp_path / "out/predictions.parquet")
    held_out = predictions.filter(setting="NT", method="knn")
    bucket = Study(workspace).posts(*parse_weeks("2021-W01..2021-W03"))
    secrets = held_out["hashtags"].explode().implode()
    is_tainted = pl.col("hashtags").list.first().is_in(secrets)
    splits = dict(pl.read_csv(tmp_path / "out/post-ids.csv")["split"].value_counts().rows())
    assert splits["held_out"] == held_out.height > 30
    assert splits["held_out"] + splits["duplicate"] == bucket.filter(is_tainted).height
    assert splits["duplicate"] > 10

    assert sum(searched[:3]) == splits["train"]  # the first store built is that of NT
    suggested = predictions.filter(setting="NT")["predicted"].explode()
    assert not suggested.is_in(secrets).any()
    assert results.scores["recall_at_5"].max() == 0
    for posts in trained_on:
        assert "2021-W04" not in posts["week"]
    # The one model that may see the held-out posts is `linear` in the temporal settings.
    leaks = [posts.filter(is_tainted).height > 0 for posts in trained_on]
    assert leaks == ([False, True, False, False] if exact_up_to else [])


def test_a_rerun_redoes_only_what_changed_weeks_reach(studied):
    assert due_jobs(studied, ["classifier", "seq2seq"]) == []
    before = studied.study("default.report").read("report", Manifest).files
    publish_report(Study(studied))
    assert studied.study("default.report").read("report", Manifest).files == before

    deliver(studied, invent_posts("2021-W06", per_week=5, seed=1), "late.csv")
    build(studied)
    assert due_jobs(studied, ["linear", "classifier"]) == [
        f"{job} 2021-W05..2021-W07" for job in ("knn", "linear", "classifier", "knn-classifier")
    ]


def test_a_job_run_on_bare_posts_elsewhere_is_compared_on_its_own_weeks(unstudied, tmp_path):
    bare = shutil.ignore_patterns("*.npy", "*.faiss", "sources", "encoders", "inbox")
    elsewhere = Workspace.open(shutil.copytree(unstudied.root, tmp_path / "bare", ignore=bare))
    study = Study(configure(elsewhere, study__neural_buckets=1))
    (job,) = (job for job in study.jobs(["classifier"]) if job.name == "classifier")
    assert (run_job(study, job), run_job(study, job)) == (2, 0)
    shutil.copytree(elsewhere.root / "studies", unstudied.root / "studies")

    everywhere, first_only = run_study(unstudied, ["most_common"]).panels
    assert (everywhere.methods, len(everywhere.buckets)) == (["knn_paper", "most_common"], 2)
    assert first_only.methods == ["knn_paper", "most_common", "classifier"]
    weekly = scores_of(WorkspaceState(unstudied), Week("2021-W04"))["knn_paper"].metrics[
        "recall_at_5"
    ]
    assert first_only.recall("knn_paper", STATIC).value == pytest.approx(100 * weekly)
    assert not unstudied.model_names()


def test_other_lengths_and_a_named_encoder(unstudied, bart):
    settings = {"train_weeks": 2, "test_weeks": 2, "encoders": [str(bart)], "neighbours": []}
    results = run_study(configure(unstudied, study=settings), ["knn_paper"])
    adapted = results.rows("encoders", setting=ADAPTED, encoder=bart.name)
    assert adapted.select("train_weeks", "test_week").rows() == [
        ("2021-W01..2021-W02", "2021-W03"),
        ("2021-W01..2021-W02", "2021-W04"),
        ("2021-W05..2021-W06", "2021-W07"),
        ("2021-W05..2021-W06", "2021-W08"),
    ]
    assert WorkspaceState(Workspace.open(unstudied.root)).pin == WorkspaceState(unstudied).pin


def test_a_study_starts_after_the_weeks_that_its_encoder_saw(unstudied, model, tmp_path):
    trained = shutil.copytree(model, tmp_path / "trained")
    note_training(trained, "2021-W02")
    compared = Study(configure(unstudied, study__encoders=[str(trained)]))
    with pytest.raises(UsageError, match="trained on weeks up to 2021-W02"):
        run_job(compared, compared.jobs()[-1])

    workspace = configure(unstudied, encoder__model=str(trained))
    build(workspace)
    assert Study(workspace).weeks == parse_weeks("2021-W03..2021-W06")


def test_a_stopped_job_keeps_its_model_and_the_scores_it_had_made(unstudied, monkeypatch):
    study = Study(unstudied)
    job = next(job for job in study.jobs() if job.name == "linear")
    real = evaluator.metrics
    calls = iter(range(2))
    with monkeypatch.context() as stopping:
        stopping.setattr(evaluator, "metrics", lambda found: (next(calls), real(found))[1])
        with pytest.raises(StopIteration):
            run_job(study, job)
    monkeypatch.delattr(Linear, "fit")
    assert run_job(study, job) == 1


def test_the_papers_preset_with_a_tiny_bart(unstudied, bart, model):
    paper = {"model": str(bart), "epochs": 2, "encoders": ["seq2seq"]}
    workspace = configure(unstudied, study__paper=paper, evaluation__max_posts=10)
    results = run_study(workspace, preset="paper")
    assert results.panels[0].methods == WEEKLY_METHODS
    assert results.entries["knn_paper"].parameters == {
        "ranker": "frequency",
        "neighbours": "100",
        "counting": "pairs",
        "encoder": "fine-tuned classifier",
    }
    assert results.entries["classifier"].parameters["model"] == bart.name
    assert set(results.rows(setting=ADAPTED)["posts_scored"]) == {40}
    assert set(results.rows("encoders")["encoder"]) == {model.name, "fine-tuned seq2seq"}
    assert results.mean("ranking", "recall_at_1", ranker="distance", neighbours=20) > 55
    vectors = WeekVectors(Study(workspace, preset="paper"), "classifier").of(Week("2021-W08"))
    assert np.linalg.norm(vectors.astype(np.float32), axis=1).std() > 0.05


def test_every_file_is_owned_and_pruning_drops_what_lists_posts(studied):
    owned = {store.folder / name for store in studied.stores() for name in store.data_files()}
    files = [
        path for path in studied.root.glob("studies/*/*") if path.suffix not in (".json", ".spare")
    ]
    assert files
    assert set(files) <= owned
    vectors = studied.week(Week("2021-W08")).read_all(Manifest, "study-vectors.*").values()
    assert [manifest.weeks for manifest in vectors] == 2 * [
        [*parse_weeks("2021-W01..2021-W03"), "2021-W08"]
    ]

    prune_weeks(studied, [Week("2021-W01")])
    for path in studied.root.glob("studies/*/predictions*"):
        assert pl.read_parquet(path)["week"].min() > "2021-W04"
    assert not list(studied.root.glob("studies/*/post-ids*"))
    assert studied.study("default.report").read("report", Manifest)
