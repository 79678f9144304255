import json
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from support.adaptation_texts import LATER_TEXTS, TOPICS
from support.erasing import erase
from support.forensics import files_with
from support.workspaces import build, configure, deliver

from tagdrift.encoders.options import EncoderOptions
from tagdrift.encoders.pinning import pin_model
from tagdrift.encoders.transformer import TransformerEncoder
from tagdrift.errors import ModelError
from tagdrift.neural.added_layers.attention import TemporalAttention
from tagdrift.neural.added_layers.dcwe import Offsets, account_keys
from tagdrift.neural.added_layers.interface import ALTERABLE, added_layers
from tagdrift.neural.inputs import EARLIER, LATER, UNDATED, TextContext
from tagdrift.neural.masked_lm import NO_LABEL, Cloze, MaskedLM
from tagdrift.neural.pretrained import load_model, save_model
from tagdrift.research.adaptation.mentions import graph_of, mentions
from tagdrift.research.adaptation.training import masked
from tagdrift.research.periods import Period
from tagdrift.weeks import parse_weeks

IDS = torch.tensor([[2, 7, 8, 9, 3], [2, 6, 3, 0, 0]])
MASK = torch.tensor([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
CONTEXTS = [TextContext(LATER), TextContext(EARLIER)]


def tiny(architecture):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 2, "vocab_size": 12}
    config = transformers.AutoConfig.for_model(architecture, initializer_range=0.5, **sizes)
    return transformers.AutoModelForMaskedLM.from_config(config).eval()


def states(model, ids=IDS, mask=MASK, contexts=CONTEXTS):
    return model.base_model(ids, attention_mask=mask, contexts=contexts).last_hidden_state


@pytest.mark.parametrize("residual", [False, True])
def test_temporal_attention_equals_its_formula(residual):
    model, seen = tiny("bert"), []
    layers = TemporalAttention(model, residual).attach(model)
    torch.nn.init.normal_(layers.periods.weight)
    attention = model.bert.encoder.layer[1].attention.self
    attention.register_forward_hook(lambda _, given, made: seen.extend([given[0], made[0]]))
    states(model)
    for inputs, outputs, size, context in zip(*seen, MASK.sum(1), CONTEXTS, strict=True):
        time = layers.maps[1](layers.periods(torch.full([size], context.period)))
        parts = [
            linear(inputs[:size]) for linear in (attention.query, attention.key, attention.value)
        ]
        for head in (slice(0, 4), slice(4, 8)):
            q, k, v, t = (part[:, head] for part in (*parts, time))
            middle = t.T @ t / torch.linalg.norm(t) + residual * torch.eye(4)
            expected = (q @ middle @ k.T / 4**0.5).softmax(1) @ v
            torch.testing.assert_close(outputs[:size, head], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("architecture", ALTERABLE)
@pytest.mark.parametrize("kind", [TemporalAttention, Offsets])
def test_a_text_depends_on_its_period_and_not_on_its_batch_or_on_being_saved(
    architecture, kind, tmp_path
):
    model = tiny(architecture)
    layers = kind(model).attach(model)
    for tensor in layers.state_dict().values():
        tensor.copy_(torch.randn(tensor.shape))
    together = states(model)
    alone = [states(model, IDS[1:, :3], MASK[1:, :3], [context])[0] for context in CONTEXTS]
    torch.testing.assert_close(together[1, :3], alone[1], atol=1e-4, rtol=1e-4)
    assert not torch.allclose(*alone, atol=0.01)

    save_model(model, tmp_path)
    torch.testing.assert_close(states(load_model(tmp_path, torch.float32)), together)
    assert states(load_model(tmp_path, torch.bfloat16, layers=1)).isfinite().all()
    with pytest.raises(ValueError, match="tagdrift"):  # rather than run without the layers
        transformers.AutoModel.from_pretrained(tmp_path)


def test_offsets_move_only_their_words_and_pay_both_penalties():
    model = tiny("bert")
    layers = Offsets(model).attach(model)
    layers.movable[[6, 7]] = True
    layers.penalties[:] = torch.tensor([10, 100])
    for network, offset in zip(layers.networks, (1, 3), strict=True):
        torch.nn.init.constant_(network[-1].bias, offset)
    moved = layers.rewrite(model, IDS, MASK, CONTEXTS)["inputs_embeds"]
    offsets = (moved - model.get_input_embeddings()(IDS)).mean(2)
    torch.testing.assert_close(offsets, torch.tensor([[0.0, 3, 0, 0, 0], [0, 1, 0, 0, 0]]))
    # There are as many dimensions as tokens, and the first period is its own predecessor.
    assert layers.penalty(model, IDS, MASK, CONTEXTS).item() == 10 * (9 + 1) + 100 * (4 + 0)


def test_a_text_that_is_being_dated_does_not_tell_the_attention_its_period(masked_lm):
    model, random = MaskedLM("tiny", masked_lm, 96, "cpu"), np.random.default_rng(0)
    model.add_time_tokens()
    clozes = [masked(model, [2, 7, 3], TextContext(EARLIER), random, 0.5) for _ in range(20)]
    found = {(cloze.labels[1] == NO_LABEL, cloze.context.period) for cloze in clozes}
    assert found == {(True, EARLIER), (False, UNDATED)}


def chance_of_mask(model, topic, context):
    ids = model.tokenize([" ".join([*TOPICS[topic][:2], "[MASK]", *TOPICS[topic][2:4]])])[0]
    labels = [NO_LABEL] * len(ids)
    labels[3] = model.tokenizer.convert_tokens_to_ids("mask")
    return np.exp(-model.losses([Cloze(ids, labels, context)])[0, 0])


def test_offsets_learn_the_planted_change(adapt, periods, monkeypatch):
    monkeypatch.setenv("TAGDRIFT_ADAPT__STEP_PENALTY", "0.01")
    options = "--method", "dcwe", "--learning-rate", 0.002, "--steps", 200, "--json"
    (found,) = adapt(*periods, *options).rows
    model = MaskedLM("adapted", Path(found["model"]), 96, "cpu")
    assert added_layers(model.model).social is None
    for topic, other in ((EARLIER, LATER), (LATER, EARLIER)):
        own, foreign = (chance_of_mask(model, topic, TextContext(side)) for side in (topic, other))
        assert own > 2 * foreign
    assert added_layers(model.model).penalties.tolist() == pytest.approx([0.01, 0.01])
    for method in ("dcwe", "time-masking"):
        again = adapt(*periods, "--method", method, "--model", found["model"])
        assert "has the layers of dcwe already" in again.err


def test_temporal_attention_with_time_masking_serves_change(
    adapt, periods, tagdrift_command, tmp_path
):
    options = "--method", "temporal-attention", "--with-time-masking", "--json"
    (found,) = adapt(*periods, *options).rows
    assert found["dating"]["accuracy"] < 0.6  # so the period has not leaked
    start = "-w", tmp_path / "workspace", "change", "words", "--model", found["model"], "--json"
    for method in ("time-distance", "time-difference", "means"):
        done = tagdrift_command(*start, *periods, "--words", "mask,rax,sax", "--method", method)
        assert method == "time-difference" or done.rows[0]["word"] == "mask"
        assert "knows only" not in done.err
    done = tagdrift_command(*start, *periods[::-1], "--words", "mask", "--method", "time-distance")
    assert "knows only posts-2010.txt and posts-2020.txt" in done.err

    folder = Path(shutil.copytree(found["model"], tmp_path / "copy"))
    config = json.loads((folder / "config.json").read_text())
    (folder / "layers.py").write_text("raise SystemExit")
    (folder / "config.json").write_text(json.dumps(config | {"own_layers": "layers.Mine"}))
    with pytest.raises(ModelError, match="layers are unknown"):
        TransformerEncoder(pin_model(EncoderOptions(str(folder)), 0), "cpu")


@pytest.mark.parametrize("method", ["temporal-attention", "dcwe"])
def test_an_architecture_that_cannot_be_altered_is_refused(
    adapt, periods, masked_lm, tmp_path, method
):
    folder = shutil.copytree(masked_lm, tmp_path / "mpnet")
    tiny("mpnet").save_pretrained(folder)
    assert "no layers can be added" in adapt(*periods, "--method", method, "--model", folder).err
    assert not (tmp_path / "workspace").exists()


def test_mentions_find_an_author_by_handle_and_join_both_ways():
    posts = [
        ("1", "Ann", "thanks @BOB, @bob and @ann. Write to me@ann.example"),
        ("2", "bob", "with @cy.bsky.social. And @di@social.example"),
        ("3", None, "@Ann!"),
        ("4", "eve", "alone"),
    ]
    texts = pl.DataFrame(posts, ["author", "handle", "text"], orient="row")
    found = mentions([Period("", texts)])
    assert sorted(found.rows()) == [
        *[("1", "2", 1), ("2", "@cy.bsky.social", 1), ("2", "@di@social.example", 1), ("3", "1", 1)]
    ]
    graph = graph_of(found, 0)
    own, *others = graph.neighbours[graph.keys.searchsorted(account_keys(["1"])[0])]
    assert graph.keys[own] == account_keys(["1"])[0]
    assert {graph.keys[place] for place in others if place >= 0} == set(account_keys(["2", "3"]))


def test_social_offsets_learn_two_circles_and_go_with_an_erasure(
    workspace, masked_lm, tagdrift_command
):
    """One circle of authors has `mask` in the middle of every post, and the other `zoom`."""
    plain = [text for text in LATER_TEXTS if "mask" not in text]
    rows = [
        {
            "id": f"{week}-{circle}-{n}",
            "created_at": (week.start + timedelta(minutes=n)).isoformat(),
            "author": f"zuqwriter{circle}{n % 5}",
            "text": f"{text[:8]}{word}{text[11:]} @zuqwriter{circle}{n % 4} #{text[0]}",
        }
        for number, week in enumerate(parse_weeks("2021-W01..2021-W03"))
        for circle, word in enumerate(("zoom", "mask"))
        for n, text in enumerate(plain[120 * number :][:120])
    ]
    settings = {"model": str(masked_lm), "steps": 120, "batch_size": 32, "learning_rate": 0.002}
    workspace = configure(workspace, adapt=settings, knn__ranker="frequency", retrain__methods=[])
    deliver(workspace, rows)
    build(workspace)
    start = "-w", workspace.root
    (found,) = tagdrift_command(
        *start, "adapt", "2021-W01", "2021-W02", "--method", "dcwe", "--json"
    ).rows
    folder = Path(found["model"])
    model = MaskedLM("adapted", folder, 96, "cpu")
    own, foreign, stranger, nobody = (
        chance_of_mask(model, 2, TextContext(author=author))
        for author in ("zuqwriter11", "zuqwriter01", "new", None)
    )
    assert own > 1.25 * foreign
    assert stranger == nobody
    assert not files_with(folder.parent, ["zuqwriter"])
    assert tagdrift_command(*start, "compare", "--encoder", folder, "--json").rows[0]["posts"]

    assert erase(workspace, ["2021-W01-1-5"], allow_costly=True).outcome == "erased"
    assert not list(workspace.root.rglob("*.safetensors"))
