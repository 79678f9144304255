import logging
import shutil
import subprocess
import sys

import pytest
import torch
from support.erasing import erase
from support.invented_posts import invent_posts, text_about
from support.workspaces import build, configure, deliver, new_workspace

import tagdrift
from tagdrift.encoders.onnx import OnnxEncoder
from tagdrift.encoders.transformer import TransformerEncoder
from tagdrift.errors import DamagedFile, ModelError
from tagdrift.neural import devices
from tagdrift.pipeline import exports
from tagdrift.pipeline.configure import Reconfiguration
from tagdrift.pipeline.exports import export_encoder, serving_encoder
from tagdrift.pipeline.pins import pin_encoder, saved_pin
from tagdrift.pipeline.stages.encode import pinned_encoder
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.baselines import train_encoder
from tagdrift.pipeline.training.store import drop_unused
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import parse_weeks


@pytest.fixture(scope="module")
def original(tmp_path_factory, model):
    workspace = new_workspace(tmp_path_factory.mktemp("built"), model, knn__ranker="distance")
    deliver(workspace, invent_posts("2021-W01..2021-W02"))
    build(workspace)
    return workspace.root


@pytest.fixture
def built(original, tmp_path):
    return Workspace.open(shutil.copytree(original, tmp_path / "copy"))


def graphs(workspace):
    return list(workspace.root.glob("encoders/*.onnx"))


def served(workspace):
    return serving_encoder(workspace, saved_pin(workspace))


def without_export(workspace):
    workspace.encoders().withdraw(f"export.{saved_pin(workspace).fingerprint}")
    return workspace


def test_a_server_imports_no_torch(built, environment):
    program = f"""
import sys, tagdrift
assert tagdrift.open({str(built.root)!r}).suggest([{text_about(2)!r}])[0]
assert not {{"torch", "transformers", "huggingface_hub"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


def test_a_workspace_with_no_export_is_served_on_torch_until_its_next_run(built, monkeypatch):
    assert isinstance(served(without_export(built)), TransformerEncoder)
    monkeypatch.setattr(exports, "find_spec", lambda _: None)
    with pytest.raises(ModelError, match="Run `tagdrift run` on it once"):
        served(built)
    Reconfiguration.of(built).apply()
    assert isinstance(served(built), OnnxEncoder)


def test_weeks_are_encoded_by_the_export_only_in_place_of_float32(built, monkeypatch):
    for dtype, kind in [(torch.bfloat16, TransformerEncoder), (torch.float32, OnnxEncoder)]:
        monkeypatch.setattr(devices, "inference_dtype", lambda _, dtype=dtype: dtype)
        assert isinstance(pinned_encoder(WorkspaceState(built)), kind)
    assert isinstance(pinned_encoder(WorkspaceState(without_export(built))), TransformerEncoder)


def test_a_damaged_export_is_refused_and_made_again(built):
    (graph,) = graphs(built)
    expected = graph.read_bytes()
    graph.write_bytes(expected[:-9] + b"\0" + expected[-8:] + b"\0")
    with pytest.raises(DamagedFile):
        tagdrift.open(built.root)
    assert not build(built)
    assert graph.read_bytes() == expected


def test_a_model_that_will_not_export_is_tried_once(model, tmp_path, monkeypatch, caplog):
    folder = shutil.copytree(model, tmp_path / "model")
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "PerceiverTokenizer"}')
    pin_encoder(workspace := new_workspace(tmp_path / "workspace", folder))
    with caplog.at_level(logging.WARNING):
        export_encoder(workspace)
        export_encoder(workspace)
    assert caplog.text.count("does not export to ONNX") == 1
    assert isinstance(served(workspace), TransformerEncoder)
    monkeypatch.setattr(exports, "find_spec", lambda _: None)
    with pytest.raises(ModelError, match="does not export to ONNX, and this install has no torch"):
        served(workspace)


def test_a_model_that_has_gone_is_served_and_holds_up_no_run(model, tmp_path):
    folder = shutil.copytree(model, tmp_path / "model")
    first, second = (new_workspace(tmp_path / name, folder) for name in ("first", "second"))
    pin_encoder(first)
    export_encoder(first)
    pin_encoder(second)
    exports.make_export.cache_clear()
    moved = folder.rename(tmp_path / "moved")
    assert served(first).encode(["ba"]).shape == (1, 32)
    export_encoder(second)
    assert not graphs(second)
    moved.rename(folder)
    export_encoder(second)
    assert graphs(second)


@pytest.mark.parametrize("way", ["erasure", "disuse"])
def test_a_trained_encoders_export_goes_with_it(built, model, way):
    published = graphs(built)
    training = configure(built, classifier={"model": str(model), "epochs": 1})
    folder = train_encoder(training, parse_weeks("2021-W01..2021-W02")).encoder_folder()
    Reconfiguration.of(training, encoder=str(folder)).apply()
    assert len(graphs(built)) == 2
    back = configure(training, encoder__model=str(model))
    if way == "erasure":
        erase(back, [invent_posts("2021-W01")[0]["id"]], allow_costly=True)
    else:
        drop_unused(back, [folder.parent.name])
    assert not folder.exists()
    assert graphs(built) == published
