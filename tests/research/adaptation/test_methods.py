import json
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl
import pytest
import torch
from sentence_transformers import SentenceTransformer
from support.adaptation_texts import EARLIER_TEXTS, LATER_TEXTS, TOPICS
from support.change_texts import period, write_texts
from support.tiny_models import save_tiny_seq2seq
from transformers import AutoModelForMaskedLM, AutoModelForSeq2SeqLM, AutoTokenizer

from tagdrift.encoders.options import EncoderOptions
from tagdrift.encoders.pinning import pin_model
from tagdrift.encoders.transformer import TransformerEncoder
from tagdrift.neural.inputs import TextContext
from tagdrift.neural.masked_lm import MaskedLM
from tagdrift.research.adaptation.options import Method
from tagdrift.research.adaptation.plan import split
from tagdrift.research.adaptation.prompts import tuples_of
from tagdrift.research.adaptation.training import losses_of, masked, perplexity
from tagdrift.research.change.contextual import encode_usages
from tagdrift.research.periods import Period


def chance(folder, text, words):
    """That one of the words fills the gap, from the folder as anyone would load it."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(text, return_tensors="pt")["input_ids"]
    logits = AutoModelForMaskedLM.from_pretrained(folder)(ids).logits[
        ids == tokenizer.mask_token_id
    ]
    return logits.softmax(1)[0, tokenizer.convert_tokens_to_ids(words)].sum().item()


def chance_of_later_company(folder, start=""):
    return chance(folder, f"{start} qax qbx [MASK] qcx qdx", ["mask"])


@pytest.mark.parametrize("by", ["frequency", "diversity", "context"])
def test_tuples_find_the_planted_change(masked_lm, by):
    encode = partial(encode_usages, pin_model(EncoderOptions(str(masked_lm)), 0), 8, "cpu")
    tuples = tuples_of([period(EARLIER_TEXTS), period(LATER_TEXTS)], by, 1, encode)
    assert len(tuples) == 25
    assert all(w == "mask" and u in TOPICS[0] and v in TOPICS[1] for w, u, v in tuples)


@pytest.mark.parametrize(("method", "rate"), [("finetune", 0.005), ("on-demand", 0.002)])
def test_later_text_teaches_the_planted_change(
    adapt, periods, masked_lm, monkeypatch, method, rate
):
    monkeypatch.setenv("TAGDRIFT_ADAPT__FLAGGED", "1")
    options = "--method", method, "--learning-rate", rate, "--steps", 90, "--json"
    (found,) = adapt(*periods, *options).rows
    assert chance_of_later_company(found["model"]) > 10 * chance_of_later_company(masked_lm)
    scores = found["perplexity"]["later_flagged" if method == "on-demand" else "later"]
    assert scores["after"] < scores["before"]
    assert found["words"] == (["mask"] if method == "on-demand" else [])


def test_prompts_teach_the_planted_change(adapt, periods, masked_lm, monkeypatch):
    monkeypatch.setenv("TAGDRIFT_ADAPT__PIVOTS", "1")
    options = "--method", "prompts", "--learning-rate", 0.003, "--steps", 120, "--json"
    (found,) = adapt(*periods, *options).rows
    _, before, after = found["tuples"][0]
    prompt = (
        f"mask is associated with {before} in 2010, whereas it is associated with {{}} in 2020."
    )
    assert found["prompts"][0] == prompt.format(after)
    then, now = (
        chance(folder, prompt.format("[MASK]"), TOPICS[1]) for folder in (masked_lm, found["model"])
    )
    assert now > 3 * then


def test_time_masking_learns_both_periods_and_serves_change_and_encoding(
    adapt, periods, masked_lm, tagdrift_command, tmp_path
):
    later = [text.replace("mask", "mask zoom") for text in LATER_TEXTS]  # which gives its date away
    periods = periods[0], write_texts(tmp_path / "later.txt", later)
    options = "--method", "time-masking", "--learning-rate", 0.003, "--steps", 250, "--json"
    (found,) = adapt(*periods, *options).rows
    folder = found["model"]
    assert chance_of_later_company(folder, "<later>") > 3 * chance_of_later_company(masked_lm)
    assert found["dating"]["accuracy"] > 0.54 > found["dating"]["majority"]  # a sixth can be dated

    change = partial(tagdrift_command, "-w", tmp_path / "workspace", "change", "words", *periods)
    for method in ("time-difference", "time-distance"):
        rows = change(
            "--method", method, "--model", folder, "--words", "mask,rax,sax,tax", "--json"
        ).rows
        assert (rows[0]["word"], rows[0]["p_value"]) == ("mask", None)
        assert "no time tokens" in change("--method", method, "--model", masked_lm).err

    ours = TransformerEncoder(pin_model(EncoderOptions(folder), 0), "cpu").encode(["mask qax"])
    theirs = SentenceTransformer(folder).encode(
        ["<later> mask qax"], prompt="", normalize_embeddings=True
    )
    np.testing.assert_allclose(ours, theirs, atol=0.03)


def test_templates_are_what_t5_writes_between_the_anchors(adapt, periods, tmp_path, monkeypatch):
    folder = save_tiny_seq2seq(tmp_path / "t5", "t5")
    tokenizer, t5 = (
        AutoTokenizer.from_pretrained(folder),
        AutoModelForSeq2SeqLM.from_pretrained(folder),
    )
    tokenizer.add_tokens([f"<extra_id_{number}>" for number in range(5)])
    t5.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    texts = (
        "x <extra_id_0> x",
        "<extra_id_0> <extra_id_1> ba <extra_id_2> be bi <extra_id_3> ba <extra_id_4>",
    )
    given, wanted = (tokenizer(text, return_tensors="pt")["input_ids"] for text in texts)
    optimizer = torch.optim.AdamW(t5.parameters(), 0.01)
    for _ in range(80):
        t5(given, labels=wanted).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    t5.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    monkeypatch.setenv("TAGDRIFT_ADAPT__TEMPLATE_MODEL", str(folder))
    (found,) = adapt(*periods, "--method", "prompts", "--templates", "learnt", "--json").rows
    _, before, after = found["tuples"][0]
    assert found["prompts"][0] == f"{before} ba 2010 be bi {after} ba 2020"


def test_perplexity_is_that_of_the_whole_model_and_gaps_are_the_same_for_all(masked_lm):
    model, texts = MaskedLM("tiny", masked_lm, 96, "cpu"), [*LATER_TEXTS[:40], "mask"]

    def clozes():
        rows = enumerate(model.tokenize(texts))
        return [masked(model, row, TextContext(), np.random.default_rng(n)) for n, row in rows]

    plain = clozes()
    whole = [
        model.model(torch.tensor([ids]), labels=torch.tensor([labels])).loss.item()
        for ids, labels, _ in plain
    ]
    assert np.divide(*model.losses(plain).T) == pytest.approx(whole, abs=1e-4)
    forwards, backwards = (
        losses_of(model, period(ordered).texts, 1, 3) for ordered in (texts, texts[::-1])
    )
    assert perplexity(forwards) == pytest.approx(perplexity(backwards), 1e-5)
    model.add_time_tokens()
    assert [cloze.ids[1] for cloze in clozes()] == [model.time_ids[1]] * len(texts)
    assert [cloze.ids[2:] for cloze in clozes()] == [cloze.ids[1:] for cloze in plain]


def test_no_document_or_text_is_on_both_sides_of_a_split():
    texts = pl.DataFrame({"text": [f"text {n}" for n in range(600)], "author": None})
    periods = [Period("", texts.with_columns(document=pl.int_range(600) // n)) for n in (6, 5)]
    earlier, later = split(periods, held_out=50)
    assert (len(earlier.test), len(later.test)) == (50, 50)
    aside = set(pl.concat([earlier.test, earlier.validation, later.test, later.validation])["text"])
    for part, size in ((earlier, 6), (later, 5)):
        assert aside.isdisjoint(part.train.texts["text"])
        documents = {int(text[5:]) // size for text in part.test.vstack(part.validation)["text"]}
        assert documents.isdisjoint(part.train.texts["document"])


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", get_args(Method))
def test_a_gpu_is_used(adapt, periods, method):
    (found,) = adapt(*periods, "--method", method, "--json").rows
    assert json.loads((Path(found["model"]).parent / "model.json").read_text())["device"] != "cpu"
