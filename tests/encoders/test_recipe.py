"""What a model's files ask for is followed or refused, and is never passed over."""

import json
import shutil
from dataclasses import replace

import pytest
from sentence_transformers.sentence_transformer import modules
from support.workspaces import new_workspace

from tagdrift.encoders import pinning
from tagdrift.encoders.interface import load_encoder
from tagdrift.encoders.options import EncoderOptions
from tagdrift.encoders.pinning import folder_has_changed, pin_model, was_misread
from tagdrift.encoders.recipe import read_recipe
from tagdrift.errors import ModelError
from tagdrift.pipeline.configure import Reconfiguration, changes_for
from tagdrift.pipeline.pins import pin_encoder, saved_pin

MODEL, TEXT = "config_sentence_transformers.json", "sentence_bert_config.json"
POOLING, DENSE, NORMALIZE = (f"{name}/config.json" for name in ("1_Pooling", "2_Dense", "3_Norm"))
STACK = {"Transformer": "", "Pooling": "1_Pooling", "Dense": "2_Dense", "Normalize": "3_Norm"}
PROMPT = {"prompts": {"post": "ba "}, "default_prompt_name": "post"}


def write(folder, name, keys):
    (path := folder / name).parent.mkdir(exist_ok=True)
    known = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(known | keys))


def stack(folder, kinds, library="sentence_transformers.models"):
    listed = [{"type": f"{library}.{kind}", "path": STACK.get(kind, "9_Other")} for kind in kinds]
    (folder / "modules.json").write_text(json.dumps(listed))


@pytest.fixture
def folder(model, tmp_path):
    folder = shutil.copytree(model, tmp_path / "model")
    stack(folder, STACK)
    write(folder, POOLING, {"pooling_mode": "mean"})
    (folder / "2_Dense").mkdir()
    modules.Dense(32, 32).save(str(folder / "2_Dense"))
    return folder


def pinned_by_first_reading(monkeypatch, pin):
    with monkeypatch.context() as earlier:
        earlier.setattr(pinning, "_READING", 1)
        return pin()


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        (MODEL, "model_type", "SparseEncoder"),
        (TEXT, "transformer_task", "fill-mask"),
        (TEXT, "modality_config", {"message": {"method": "forward"}}),
        (TEXT, "processing_kwargs", {"text": {"add_special_tokens": False}}),
        (TEXT, "config_args", {"is_causal": False}),
        (DENSE, "module_input_name", "token_embeddings"),
        (NORMALIZE, "module_output_name", "other"),
        *((name, "new_key", False) for name in (MODEL, TEXT, POOLING, DENSE, NORMALIZE)),
    ],
)
def test_a_key_that_is_not_followed_is_named(folder, name, key, value):
    pin = pin_model(EncoderOptions(str(folder)), 1)
    write(folder, name, {key: value})
    with pytest.raises(ModelError, match=f"`{key}` in .*{name}"):
        pin_model(EncoderOptions(str(folder)), 1)
    assert folder_has_changed(pin)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda it: stack(it, ["Transformer", "Dense", "Pooling"]), "module 1 is .*Dense"),
        (lambda it: stack(it, ["Transformer", "Pooling", "LayerNorm"]), "LayerNorm"),
        (lambda it: stack(it, STACK, "custom_st"), "custom_st.Transformer"),
        (lambda it: write(it, POOLING, {"pooling_mode": "median"}), "pooling mode median"),
        (lambda it: write(it, DENSE, {"activation_function": "mine.GELU"}), "mine.GELU"),
        (lambda it: (it / POOLING).unlink(), f"lacks {POOLING}"),
        (lambda it: (it / TEXT).write_text("{"), "damaged"),
    ],
)
def test_other_modules_are_refused(folder, spoil, message):
    spoil(folder)
    with pytest.raises(ModelError, match=message):
        read_recipe(folder)


@pytest.mark.parametrize(
    ("kind", "files", "differs"),
    [
        ("", {}, False),
        ("static:", {}, False),
        ("", {MODEL: PROMPT}, False),
        ("", {POOLING: {"include_prompt": False}}, False),
        ("", {"sentence_roberta_config.json": {"max_seq_length": 128}}, False),
        ("static:", {MODEL: PROMPT}, True),
        ("", {MODEL: PROMPT, POOLING: {"include_prompt": False}}, True),
        ("", {MODEL: {"truncate_dim": 8}}, True),
        ("", {DENSE: {"use_residual": True}}, True),
        ("", {"sentence_roberta_config.json": {"do_lower_case": True}}, True),
    ],
)
def test_only_a_model_that_was_misread_gets_another_fingerprint(
    folder, monkeypatch, kind, files, differs
):
    for name, keys in files.items():
        write(folder, name, keys)
    options = EncoderOptions(f"{kind}{folder}")
    old = pinned_by_first_reading(monkeypatch, lambda: pin_model(options, 1))
    assert (old.fingerprint != pin_model(options, 1).fingerprint) == was_misread(old) == differs
    assert not folder_has_changed(replace(old, stamp="touched"))


def test_a_misread_pin_encodes_nothing_more_and_the_next_run_replaces_it(
    folder, tmp_path, monkeypatch
):
    write(folder, DENSE, {"use_residual": True})
    workspace = new_workspace(tmp_path / "workspace", folder)
    pinned_by_first_reading(monkeypatch, lambda: pin_encoder(workspace))
    load_encoder.cache_clear()
    old = saved_pin(workspace)
    with pytest.raises(ModelError, match="Run `tagdrift run`"):
        load_encoder(old, "cpu")
    pin_encoder(workspace)
    assert saved_pin(workspace).fingerprint != old.fingerprint


def test_a_prompt_goes_with_its_model_and_with_no_other(workspace, model, folder):
    written = workspace.with_settings({"encoder.prompt": "ba "})
    assert "encoder.prompt" not in changes_for(written, str(folder), None)
    prompted = Reconfiguration.of(workspace, prompt="ba ").apply()
    assert saved_pin(prompted).prompt == "ba "
    for encoder, prompt in [(f"static:{model}", "ba "), (str(folder), None)]:
        changed = prompted.with_settings(changes_for(prompted, encoder, None))
        assert changed.settings.encoder.prompt == prompt
