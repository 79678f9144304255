import json
import re
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from prefect.artifacts import Artifact
from support.adaptation_texts import EARLIER_TEXTS, LATER_TEXTS
from support.change_texts import write_texts
from support.erasing import erase
from support.kills import kill_training
from support.mlflow_runs import active_runs, client_of
from support.workspaces import build, configure, deliver

from tagdrift.evaluation.estimates import Estimate, Gain
from tagdrift.flows.adapt import adapt as adapt_flow
from tagdrift.neural import training
from tagdrift.research.adaptation import run as adapting
from tagdrift.research.adaptation.prompts import MANUAL, perturbed
from tagdrift.weeks import parse_weeks


@pytest.mark.parametrize("method", ["time-masking", "on-demand", "dcwe"])
def test_a_killed_run_resumes_to_the_same_model(adapt, periods, tmp_path, monkeypatch, method):
    arguments = *periods, "--method", method, "--json"
    (unbroken,) = adapt(*arguments).rows
    (tmp_path / "workspace").rename(tmp_path / "unbroken")
    steps = kill_training(monkeypatch, at=8)
    assert adapt(*arguments).status == 130
    assert adapt(*arguments).rows == [unbroken]  # the folder is named by its contents
    assert adapt(*arguments).rows == [unbroken]
    assert steps == [*range(8), *range(7, 12)]

    steps.clear()
    assert adapt(*arguments, "--steps", 20).status == 130
    assert list(tmp_path.glob("workspace/models/*/checkpoint.json"))
    adapt(*arguments)
    assert not list(tmp_path.glob("workspace/models/*/checkpoint*"))


def test_mistakes_are_named_before_training(adapt, periods, model, tmp_path, monkeypatch):
    monkeypatch.delattr(training._Trainer, "take_step")
    few = write_texts(tmp_path / "few.txt", LATER_TEXTS[:10])
    foreign = write_texts(tmp_path / "foreign.txt", [f"ganz anders {n}" for n in range(50)])
    documents = write_texts(tmp_path / "documents.csv", ["Period;Lines;First_line", "later;890;0"])
    for arguments, cause in [
        ((*periods, "--model", model), "has a masked-LM head"),
        ((periods[0], few), "few.txt has 10 distinct documents"),
        ((*periods, "--documents", documents), "posts-2020.txt has 1"),
        ((periods[0], foreign, "--method", "prompts"), "share no pivot"),
        ((periods[0], periods[0], "--method", "on-demand"), "No word that changed"),
        ((*periods, "--steps", 0), "--steps: "),
    ]:
        done = adapt(*arguments)
        assert (done.status, cause in done.err) == (1, True), done.err
        assert not (tmp_path / "workspace").exists()


@pytest.mark.parametrize("rate", [0.5, 1e4])
def test_a_run_that_diverges_saves_nothing(adapt, periods, workspace, monkeypatch, rate):
    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    assert "diverged" in adapt(*periods, "--learning-rate", rate).err
    assert not workspace.model_names()


def test_a_model_of_posts_is_tracked_compared_and_erased(
    orchestrated, masked_lm, periods, tagdrift_command
):
    rows = [
        {
            "id": f"{week}-{n}",
            "created_at": (week.start + timedelta(minutes=n)).isoformat(),
            "author": "a",
            "text": f"{text} #{text[0]}",
        }
        for number, week in enumerate(parse_weeks("2021-W01..2021-W03"))
        for n, text in enumerate((LATER_TEXTS if number else EARLIER_TEXTS)[80 * number :][:80])
    ]
    workspace = configure(
        orchestrated, adapt={"model": str(masked_lm), "steps": 12}, knn__ranker="frequency"
    )
    deliver(workspace, rows)
    build(workspace)
    folder = adapt_flow("2021-W01", "2021-W02", "time-masking")
    client = client_of(workspace)
    run = active_runs(client, "tagdrift-models")[Path(folder).parent.name]
    assert len(client.get_metric_history(run.info.run_id, "loss")) == 12
    assert len(client.get_metric_history(run.info.run_id, "validation_perplexity")) == 6
    assert {"perplexity_later", "dating_accuracy"} <= set(run.data.metrics)
    assert tagdrift_command("compare", "--encoder", folder, "--json").rows[0]["weeks"] == [
        "2021-W03"
    ]

    done = tagdrift_command("adapt", *periods, "--model", workspace.root / folder)
    assert "later" in done.out
    summary = Artifact.get("latest-run").data
    assert summary.startswith("## adapt posts-2010.txt to posts-2020.txt completed")
    assert "[The training curves](" in summary
    assert tagdrift_command("change", "words", *periods, "--model", folder, "--json").rows
    (of_files,) = tagdrift_command("adapt", *periods, "--json").rows
    assert erase(workspace, ["2021-W02-5"], allow_costly=True).outcome == "erased"
    left = [name for name in workspace.model_names() if name.startswith("adapted")]
    assert left == [Path(of_files["model"]).parent.name]  # nor the one that started from the first
    assert not [store for store in workspace.studies("change.*") if store.data_files()]


def test_templates_lose_their_order_or_half_their_words_and_keep_their_fields():
    for template in MANUAL:
        reordered, deleted = (perturbed(template, how, 0) for how in ("reordered", "deleted"))
        words, shuffled, left = (
            re.findall(r"\w+", re.sub("{.*?}", "", text)) for text in (template, reordered, deleted)
        )
        assert shuffled != words
        assert (sorted(shuffled), len(left)) == (sorted(words), len(words) // 2)
        assert re.sub(r"\b[a-zA-Z]{2,}\b", "", reordered) == re.sub(
            r"\b[a-zA-Z]{2,}\b", "", template
        )
        assert re.findall("{.*?}", deleted) == re.findall("{.*?}", template)
    assert perturbed("{u} in {T1} {v} in {T2}", "reordered", 0) == "{u} {T1} {v} {T2} in in"


def test_robustness_repeats_the_adaptation_and_resumes_in_a_repeat(
    adapt, periods, tmp_path, monkeypatch
):
    arguments = *periods, "--method", "prompts", "--learning-rate", 0.001, "--robustness"
    steps = kill_training(monkeypatch, at=12 + 8)
    assert adapt(*arguments).status == 130
    (found,) = adapt(*arguments, "--json").rows
    assert steps == [*range(12), *range(8), *range(7, 12), *range(12)]
    explanations = [json.loads(path.read_text()) for path in tmp_path.glob("*/models/*/lesson-*")]
    assert len({explanation["prompts"][0] for explanation in explanations}) == 3
    assert list(found["robustness"]) == ["reordered", "deleted"]
    assert found["robustness"]["deleted"]["after"] != found["perplexity"]["later"]["after"]
    assert "of the gain survives" in adapt(*arguments).out
    assert "is for --method prompts" in adapt(*periods, "--robustness").err


@pytest.mark.parametrize(("high", "shares"), [(-0.1, [0.5, -0.25]), (0.1, [None, None])])
def test_what_survives_is_a_share_of_a_gain_that_is_sure(workspace, monkeypatch, high, shares):
    afters = {None: 6, "reordered": 8, "deleted": 11}

    def scored(workspace, _request):
        after = afters[workspace.settings.adapt.perturbation]
        gain = Gain(50, 10, after, Estimate(after / 10 - 1, -1, high))
        return SimpleNamespace(manifest=SimpleNamespace(perplexity={"later": gain}))

    monkeypatch.setattr(adapting, "adapt", scored)
    _, found = adapting.robustness(workspace.overriding("adapt", method="prompts"), None)
    assert [survival.share for survival in found.values()] == pytest.approx(shares)
