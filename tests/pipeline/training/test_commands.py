"""`retrain` and `train-encoder`, through Prefect."""

import pytest
from support.invented_posts import invent_posts
from support.mlflow_runs import client_of, curve_of
from support.workspaces import build, configure, deliver

from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import stored_models
from tagdrift.weeks import Week


def test_retrain_scores_a_method_on_request(orchestrated, built, tagdrift_command):
    (week,) = tagdrift_command("retrain", "--methods", "classifier,linear", "--json").rows
    assert week["week"] == "2021-W04"
    assert week["scores"]["classifier"]["recall_at_1"] > 0.75
    query = "SELECT DISTINCT week FROM metrics WHERE method = 'classifier'"
    assert tagdrift_command("sql", query, "--json").rows == [{"week": "2021-W04"}]
    assert len(curve_of(client_of(built), "classifier")) == 1

    before = stored_models(built)
    assert "up to date" in tagdrift_command("retrain", "--methods", "classifier").err
    assert tagdrift_command("retrain", "--force").status == 0
    changed = [name for name, model in stored_models(built).items() if model != before[name]]
    assert changed == ["linear-2021-W01..2021-W03"]

    deliver(built, invent_posts("2021-W04", seed=1), "late.csv")
    build(built)
    assert "classifier" not in scores_of(WorkspaceState(built), Week("2021-W04"))


def test_train_encoder_names_a_folder_that_run_takes(orchestrated, built, tagdrift_command):
    (trained,) = tagdrift_command("train-encoder", "2021-W01..2021-W03", "--json").rows
    weeks = tagdrift_command("run", "--encoder", trained["encoder"], "--json").rows
    assert [week["state"] for week in weeks] == ["reserved for the encoder"] * 3 + ["scored"]


def test_a_baseline_that_fails_holds_up_no_week(orchestrated, built, model, tagdrift_command):
    built = configure(built, retrain__methods=["seq2seq", "linear"], seq2seq__model=str(model))
    deliver(built, invent_posts("2021-W05"), "next.csv")
    outcome = tagdrift_command("run")
    assert outcome.status != 0
    assert "cannot be used as the seq2seq baseline" in outcome.err
    assert {"knn", "linear"} <= scores_of(WorkspaceState(built), Week("2021-W05")).keys()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["retrain", "--methods", "forest"], "no baseline 'forest'"),
        (["retrain", "--weeks", "2021-W01"], "No week of 2021-W01 can be scored"),
        (["retrain", "--weeks", "2021-W02", "--methods", "classifier"], "50 posts"),
        (["retrain", "--methods", "classifier,seq2seq"], "There is no model in"),
        (["train-encoder", "2021-W01"], "has 40 posts"),
        (["train-encoder", "2019-W01..2019-W09"], "has 0 posts"),
    ],
)
def test_bad_input_is_refused_before_training(built, tagdrift_command, arguments, message):
    configure(built, seq2seq__model=str(built.root / "nothing"))
    before = built.model_names()
    outcome = tagdrift_command("--workspace", built.root, *arguments)
    assert outcome.status != 0
    assert message in outcome.err
    assert built.model_names() == before
