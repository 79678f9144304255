import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from support.invented_posts import WORDS
from support.tiny_models import save_tiny_encoder
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoTokenizer

from tagdrift.encoders import distillation, static
from tagdrift.encoders.distillation import frequency_ranks
from tagdrift.encoders.options import EncoderOptions
from tagdrift.encoders.pinning import note_training, pin_model
from tagdrift.encoders.static import StaticEncoder, unpack_table
from tagdrift.encoders.token_cache import cached_table
from tagdrift.encoders.transformer import TransformerEncoder
from tagdrift.errors import ModelError
from tagdrift.neural import frozen

TEXTS = [" ".join(WORDS[start : start + 1 + start % 40]) + " Zzyzx," for start in range(90)]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def pinned(folder, **options):
    return pin_model(EncoderOptions(f"static:{folder}", **options), cleaning=1)


def loaded(folder, **options):
    pin = pinned(folder, **options)
    return StaticEncoder(pin, cached_table(pin, "cpu"))


def test_a_text_is_the_sum_of_its_tokens_whatever_its_batch(model, monkeypatch):
    monkeypatch.setattr(static, "_TEXTS_PER_BATCH", 50)
    tokenizer, table = unpack_table(cached_table(pinned(model), "cpu"))
    rows = tokenizer.encode_batch(TEXTS, add_special_tokens=False)
    sums = np.array([table[row.ids].astype(float).sum(axis=0) for row in rows])
    done = []
    vectors = loaded(model).encode(TEXTS, done.append)
    np.testing.assert_allclose(vectors, sums / np.linalg.norm(sums, axis=1)[:, None], atol=0.001)
    assert done == [50, 40]


def test_any_text_gets_a_unit_vector_and_a_long_one_is_cut(model):
    encoder = loaded(model, max_tokens=4)
    for text in ("", " \n", "\u200b", "ᚠᚢᚦ", "x" * 10**6):
        assert np.linalg.norm(encoder.encode([text])) == pytest.approx(1, abs=0.01)
    assert encoder.encode([]).shape == (0, 32)
    short, long = encoder.encode([" ".join(WORDS[:4]), " ".join(WORDS * 1000)])
    np.testing.assert_array_equal(short, long)


def test_a_machine_that_rounds_otherwise_distils_the_same_encoder(model, cache, monkeypatch):
    vectors = []
    for dtype in (torch.float32, torch.bfloat16):
        monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(cache / str(dtype)))
        monkeypatch.setattr(frozen, "inference_dtype", lambda _, dtype=dtype: dtype)
        vectors.append(loaded(model).encode(TEXTS).astype(float))
    assert not np.array_equal(*vectors)
    assert np.vecdot(*vectors).min() > 0.998


def test_each_token_is_distilled_after_the_prompt(model, monkeypatch):
    monkeypatch.setattr(distillation, "_whitened", lambda vectors, _: vectors)
    word, options = WORDS[9], {"prompt": "ba be "}
    teacher = TransformerEncoder(pin_model(EncoderOptions(str(model), **options), 1), "cpu")
    prompted, expected = loaded(model, **options).encode([word]), teacher.encode([word])
    np.testing.assert_allclose(prompted, expected, atol=0.01)
    assert np.abs(loaded(model).encode([word]) - expected).max() > 0.05


def test_once_cached_it_needs_neither_torch_nor_transformers(model, cache, environment):
    pin = pinned(model)
    expected = loaded(model).encode(["ba be"])
    program = f"""
import sys
from unittest.mock import patch
from tagdrift.encoders.interface import Pin, load_encoder
print(load_encoder({pin!r}, "auto").encode(["ba be"]).tolist())
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    variables = environment | {"HF_ASSETS_CACHE": str(cache)}
    printed = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    assert printed.strip() == str(expected.tolist())


def test_a_damaged_cache_is_made_again_and_an_unwritable_one_is_named(model, cache, monkeypatch):
    expected = loaded(model).encode(TEXTS)
    (table,) = cache.rglob("*.safetensors")
    table.write_bytes(table.read_bytes()[:-10])
    np.testing.assert_array_equal(loaded(model).encode(TEXTS), expected)
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(table))
    with pytest.raises(ModelError, match="cannot keep its vectors"):
        loaded(model)


def test_a_model_with_no_tokenizer_is_refused_also_if_it_was_once_distilled(tmp_path):
    folder = save_tiny_encoder(tmp_path / "bare")
    for path in folder.glob("tokenizer*"):
        path.unlink()
    made_up = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    with patch("tagdrift.encoders.distillation.distil", return_value=(made_up, np.ones((5, 32)))):
        loaded(folder)
    with pytest.raises(ModelError, match="has no tokenizer"):
        loaded(folder)


def test_it_is_another_encoder_than_its_transformer(model, tmp_path):
    other = save_tiny_encoder(tmp_path / "other", seed=1)
    pins = [pinned(model), pinned(other), pin_model(EncoderOptions(str(model)), cleaning=1)]
    assert len({pin.fingerprint for pin in pins}) == 3


def test_a_model_trained_on_posts_is_not_distilled_out_of_erasures_reach(tmp_path):
    note_training(save_tiny_encoder(tmp_path), "2021-W03")
    with pytest.raises(ModelError, match="trained on your posts"):
        pinned(tmp_path)


@pytest.mark.parametrize("kind", ["WordPiece", "Bpe", "Unigram"])
def test_ranks_follow_frequency_in_every_kind_of_vocabulary(kind):
    model, splitter, decoder = {
        "WordPiece": (models.WordPiece(), pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()),
        "Bpe": (models.BPE(), pre_tokenizers.ByteLevel(), decoders.ByteLevel()),
        "Unigram": (models.Unigram(), pre_tokenizers.Metaspace(), decoders.Metaspace()),
    }[kind]
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoder
    trainer = getattr(trainers, f"{kind}Trainer")(special_tokens=["[unused0]"], show_progress=False)
    corpus = 1000 * ["the"] + 100 * ["bill"] + 10 * ["quorum"] + 5 * ["税", ","]
    corpus += [word + ending for word in ("the", "bill", "quorum") for ending in "xyz"]
    tokenizer.train_from_iterator([f" {word}" for word in corpus], trainer)
    ranks = frequency_ranks(tokenizer)

    def rank(word):
        return ranks[tokenizer.encode(f" {word}").ids].max()

    assert 1 == ranks[0] == rank(",") < rank("the") < rank("bill") < rank("quorum")
    assert rank("the") < rank("税")
