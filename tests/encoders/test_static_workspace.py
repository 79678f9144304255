from huggingface_hub import constants
from support.invented_posts import invent_posts, text_about
from support.workspaces import build, deliver

import tagdrift
from tagdrift.encoders.interface import load_encoder
from tagdrift.pipeline.configure import Reconfiguration


def test_a_workspace_is_built_with_it_and_served_on_another_machine(
    workspace, model, tmp_path, monkeypatch
):
    deliver(workspace, invent_posts("2021-W01..2021-W02"))
    monkeypatch.chdir(model.parent)
    build(Reconfiguration.of(workspace, encoder=f"static:{model.name}").apply())

    moved = workspace.root.rename(tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "empty cache"))
    load_encoder.cache_clear()
    suggester = tagdrift.open(moved)
    assert suggester.encoder == f"static:{model}"
    assert suggester.suggest([text_about(2)])[0][0].hashtag == "Topic2"
    assert not (tmp_path / "empty cache").exists()
