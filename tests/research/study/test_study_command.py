"""`tagdrift study`, through Prefect and into MLflow."""

import socket

import polars as pl
import pytest
from support.invented_posts import invent_posts, text_about
from support.mlflow_runs import active_runs, client_of
from support.workspaces import build, configure, deliver

from tagdrift.flows.deployments import DEPLOYED
from tagdrift.flows.study import study
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.tracking.mirror import mirror_all
from tagdrift.tracking.records import is_mirrored


def run_ids(workspace):
    client = client_of(workspace)
    runs = active_runs(client, "tagdrift-study") | active_runs(client, "tagdrift-study-reports")
    return {name: run.info.run_id for name, run in runs.items()}


def test_a_study_outlasts_an_outage_and_a_failed_job(
    served, model, tagdrift_command, tmp_path, monkeypatch
):
    rows = invent_posts("2021-W02", per_week=30, seed=2)
    for row in rows:
        row.update(author="loner", text=row["text"] + " #onlymine")
    deliver(served, rows, "loner.csv")
    workspace = configure(served, seq2seq__model=str(model), study__neural_buckets=1)
    workspace = configure(workspace, study__encoder_buckets=1)
    build(workspace)
    out = tmp_path / "out"
    with socket.socket() as unanswered, monkeypatch.context() as outage:
        unanswered.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        outage.setenv("TAGDRIFT_MLFLOW__TRACKING_URI", address)
        failed = tagdrift_command("study", "--methods", "Seq2Seq, classifier", "--out", out)
    assert failed.status == 1
    assert failed.err.index("should take roughly") < failed.err.index("[1/")
    assert "2 of 10 jobs failed, first seq2seq 2021-W01..2021-W03" in failed.err
    assert "jobs failed" in (out / "report.html").read_text()
    assert not is_mirrored(WorkspaceState(workspace))

    again = tagdrift_command("study", "--out", out, "--json")
    assert "[1/" not in again.err
    buckets = {(row["method"], row["setting"]): row["buckets"] for row in again.rows}
    assert (len(buckets), buckets["linear", "NT"], buckets["classifier", "Tw/oA"]) == (18, 2, 1)
    runs = run_ids(workspace)
    assert runs.keys() == {"default", *(" ".join(key) for key in buckets)}
    newest = client_of(workspace).search_runs(
        [client_of(workspace).get_run(runs["knn NT"]).info.experiment_id], max_results=10
    )
    assert {"knn Tw/A", "knn_paper Tw/A", "knn_paper Tw/oA"} <= {r.info.run_name for r in newest}
    versions = client_of(workspace).search_model_versions("name = 'tagdrift-linear'")
    assert len(versions) == 2
    assert not [version for version in versions if "without" in version.tags["location"]]
    points = client_of(workspace).get_metric_history(runs["linear Tw/oA"], "recall_at_5")
    scores = pl.read_parquet(out / "results.parquet").filter(method="linear", setting="Tw/oA")
    assert sorted((point.step, point.value) for point in points) == list(
        zip((4, 8), scores["recall_at_5"], strict=True)
    )

    assert "Swapping in recent posts" in tagdrift_command("study", "--out", out).out
    mirror_all(workspace)
    assert run_ids(workspace) == runs

    (logged,) = workspace.state("mlflow").glob("artifacts/reports/*/artifacts")
    for name in ("report.html", "results.parquet", "tables/main.tex"):
        assert (logged / name).read_bytes() == (out / name).read_bytes()
    assert "#topic1" in (logged / "report.html").read_text()
    assert [path.name for path in logged.rglob("*.parquet")] == ["results.parquet"]
    stored = [path for path in workspace.state("mlflow").rglob("*") if path.is_file()]
    for mark in (b"post-0-", b"onlymine", b"loner", text_about(0)[:8].encode()):
        assert not [path.name for path in stored if mark in path.read_bytes()]
    predictions = pl.read_parquet(out / "predictions.parquet")
    assert "text" not in predictions.columns
    assert predictions.filter(method="knn", setting="Tw/A").height == 80


def test_the_deployment_takes_weeks_and_names_alone():
    assert study in DEPLOYED
    assert list(study.parameters.properties) == ["weeks", "methods", "preset"]
    for wrong in ({"methods": ["/some/model"]}, {"preset": "other"}):
        with pytest.raises(Exception, match="invalid parameters"):
            study.validate_parameters(wrong)


def test_bad_input_is_refused_before_any_training(unstudied, tagdrift_command, tmp_path):
    def refusal(*arguments):
        outcome = tagdrift_command("-w", unstudied.root, "study", "--out", tmp_path, *arguments)
        assert outcome.status != 0
        assert len(outcome.err.splitlines()) == 2
        assert not unstudied.studies()
        assert not unstudied.model_names()
        return outcome.err

    assert "2021-W01..2021-W03 has 3" in refusal("--weeks", "2021-W01..2021-W03")
    assert "no method 'forest'" in refusal("--methods", "classifier,forest")
    assert "belongs to the workspace" in refusal("--out", unstudied.root / "inbox")
    configure(unstudied, study__train_weeks=1)
    assert "2021-W01 has 40 posts to train on, and needs 50" in refusal()
    configure(unstudied, study__train_weeks=3)
    deliver(unstudied, invent_posts("2021-W02", seed=1), "late.csv")
    hydrate_sources(unstudied)
    assert "tagdrift run --weeks 2021-W02" in refusal()
