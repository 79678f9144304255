"""Baselines in the weekly run, and what becomes of their models."""

import shutil

import pytest
from support.invented_posts import invent_posts, text_about
from support.mlflow_runs import active_runs, client_of, curve_of
from support.workspaces import build, configure, deliver, new_workspace

import tagdrift
from tagdrift.operations.backup import back_up, restore
from tagdrift.operations.prune import prune_weeks
from tagdrift.operations.sources import remove_source
from tagdrift.pipeline.configure import Reconfiguration
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import State, week_statuses
from tagdrift.pipeline.training.baselines import train_encoder
from tagdrift.pipeline.training.store import stored_models
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.mirror import mirror_all
from tagdrift.tracking.records import is_mirrored
from tagdrift.weeks import Week, parse_weeks

FOURTH = Week("2021-W04")
RESERVED = parse_weeks("2021-W01..2021-W02")
LINEAR_MODELS = ["linear-2021-W01", "linear-2021-W01..2021-W02", "linear-2021-W01..2021-W03"]


def states(workspace):
    return [status.state for status in week_statuses(WorkspaceState(workspace))]


def test_each_week_is_scored_by_a_model_of_the_weeks_before_it(built):
    assert built.model_names() == LINEAR_MODELS
    scores = scores_of(WorkspaceState(built), FOURTH)
    assert scores["linear"].metrics["recall_at_1"] > 0.75
    assert scores["most_common"].metrics["recall_at_1"] < 0.2
    assert build(built) == []


def test_a_neural_method_of_the_settings_waits_for_enough_posts(built):
    built = configure(built, retrain__methods=["classifier"])
    build(built)
    state = WorkspaceState(built)
    assert [week for week in state.weeks if "classifier" in scores_of(state, week)] == [
        "2021-W03",
        "2021-W04",
    ]


def test_replaced_models_do_not_pile_up(built):
    before = stored_models(built)
    deliver(built, invent_posts("2021-W03", seed=1), "late.csv")
    build(built)
    after = stored_models(built)
    assert [after[name] == before[name] for name in LINEAR_MODELS] == [True, True, False]
    build(configure(built, linear__weeks=1))
    assert built.model_names() == ["linear-2021-W01", "linear-2021-W02", "linear-2021-W03"]
    assert not [path for store in built.stores() for path in store.leftovers()]


def test_pruning_drops_models_and_keeps_their_scores(built):
    scores = scores_of(WorkspaceState(built), FOURTH)
    prune_weeks(built, [Week("2021-W01")])
    assert built.model_names() == []
    assert build(built) == []
    assert scores_of(WorkspaceState(built), FOURTH)["linear"] == scores["linear"]


def test_dropping_a_source_drops_the_models_that_saw_it(built):
    late = deliver(built, invent_posts("2021-W02", seed=1), "late.csv")
    build(built)
    train_encoder(built, RESERVED)
    late.unlink()
    remove_source(built, str(late), drop_posts=True)
    assert built.model_names() == ["linear-2021-W01"]


def test_a_trained_encoder_scores_only_later_weeks_wherever_it_goes(built, tmp_path):
    folder = train_encoder(built, RESERVED).encoder_folder()
    copy = shutil.copytree(folder, tmp_path / "copy")
    other = new_workspace(tmp_path / "other", copy)
    deliver(other, invent_posts("2021-W01..2021-W04"))
    for workspace in (Reconfiguration.of(built, encoder=str(folder)).apply(), other):
        build(workspace)
        assert states(workspace) == [State.RESERVED] * 2 + [State.SCORED] * 2
        assert not scores_of(WorkspaceState(workspace), RESERVED[-1])

    other = configure(other, classifier__model=str(copy), classifier__epochs=1)
    deliver(other, invent_posts("2021-W01", seed=1), "more.csv")
    build(other)
    with pytest.raises(tagdrift.errors.ModelError, match="trained up to 2021-W02"):
        train_encoder(other, RESERVED[:1])


def test_the_served_encoder_is_frozen_and_moves_with_its_workspace(built, tmp_path):
    first = train_encoder(built, RESERVED)
    built = Reconfiguration.of(built, encoder=str(first.encoder_folder())).apply()
    deliver(built, invent_posts("2021-W02", seed=1), "late.csv")
    build(built)
    second = train_encoder(built, RESERVED)
    third = train_encoder(configure(built, classifier__seed=1), RESERVED)
    kept = [encoder.name in built.model_names() for encoder in (first, second, third)]
    assert kept == [True, False, True]
    prune_weeks(built, [Week("2021-W01")])

    back_up(built, tmp_path / "backup")
    shutil.rmtree(built.root)
    moved = restore(tmp_path / "backup", Workspace.at(tmp_path / "moved")).workspace
    assert build(moved) == []
    assert tagdrift.open(moved.root).suggest([text_about(3)])[0][0].hashtag == "Topic3"


def test_models_are_registered_by_reference_once(tracked, built):
    encoder = train_encoder(built, RESERVED)
    client = client_of(built)

    def versions():
        found = client.search_model_versions("name != 'tagdrift-ranker'")
        return {(version.name, version.tags["weeks"]): version for version in found}, len(found)

    mirror_all(built)
    registered, count = versions()
    version = registered["tagdrift-encoder", "2021-W01..2021-W02"]
    assert count == 4
    assert built.root / version.tags["location"] == encoder.encoder_folder()
    losses = client.get_metric_history(version.run_id, "loss")
    assert [(point.step, point.value) for point in losses] == encoder.manifest.loss_curve
    assert client.get_run(version.run_id).data.metrics["seconds"] == encoder.manifest.seconds
    assert [step for step, _ in curve_of(client, "linear")] == [2, 3, 4]
    artifacts = (built.state("mlflow") / "artifacts" / "models").rglob("*.*")
    assert {path.suffix for path in artifacts} == {".json"}

    mirror_all(built)
    assert versions() == (registered, count)
    prune_weeks(built, [Week("2021-W01")])
    assert not is_mirrored(WorkspaceState(built))
    mirror_all(built)
    assert list(active_runs(client, "tagdrift-models")) == [encoder.name]
    assert versions()[1] == 1
