import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from support.invented_posts import WORDS

from tagdrift.encoders import onnx
from tagdrift.encoders.onnx import OnnxEncoder
from tagdrift.encoders.onnx_export import export_transformer
from tagdrift.encoders.options import EncoderOptions
from tagdrift.encoders.pinning import pin_model
from tagdrift.encoders.pooling import Pooling
from tagdrift.encoders.transformer import TransformerEncoder
from tagdrift.errors import NotExportable
from tagdrift.neural import frozen

TEXTS = [" ".join(WORDS[start : start + 1 + start % 40]) for start in range(90)]
TEXTS += ["", "BA Be", "ba be " * 100_000]


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setattr(frozen, "inference_dtype", lambda _: torch.float32)


def assert_export_is_like_torch(folder, workers=None, prompt=None):
    pin = pin_model(EncoderOptions(str(folder), max_tokens=32, prompt=prompt), cleaning=1)
    exported, done = OnnxEncoder(pin, export_transformer(pin), workers), []
    vectors = exported.encode(TEXTS, done.append)
    np.testing.assert_allclose(vectors, TransformerEncoder(pin, "cpu").encode(TEXTS), atol=0.001)
    assert sum(done) == len(TEXTS)
    assert exported.encode([]).shape == (0, vectors.shape[1])


@pytest.mark.parametrize("family", ["roberta", "mpnet", "t5"])
def test_an_export_computes_what_the_model_does(model, tmp_path, family):
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    sizes = {"vocab_size": 200, "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(family, **sizes, initializer_range=0.3)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    assert_export_is_like_torch(tmp_path)


def test_it_holds_every_pooling_a_dense_layer_the_prompt_and_the_case(model, tmp_path):
    modes = "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"
    pooling = modules.Pooling(32, pooling_mode=modes, include_prompt=False)
    dense = modules.Dense(32 * len(modes), 8, use_residual=True)
    prompts = {"prompts": {"post": "ba be "}, "default_prompt_name": "post", "truncate_dim": 6}
    stack = [modules.Transformer(str(model)), pooling, modules.Normalize(), dense]
    SentenceTransformer(modules=stack, device="cpu", **prompts).save(str(tmp_path))
    cased = json.loads((tmp_path / "tokenizer_config.json").read_text()) | {"do_lower_case": False}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(cased))
    (tmp_path / "sentence_bert_config.json").write_text('{"do_lower_case": true}')
    assert_export_is_like_torch(tmp_path)


def test_workers_share_the_batches_and_keep_their_order(model, monkeypatch):
    monkeypatch.setattr(onnx, "_TOKENS_PER_BATCH", 40)
    assert_export_is_like_torch(model, workers=3, prompt="bo: ")


def test_a_trace_that_holds_only_for_some_lengths_is_refused(model, monkeypatch):
    pool = Pooling.forward
    monkeypatch.setattr(
        Pooling,
        "forward",
        lambda self, tokens, mask: pool(self, tokens if mask.shape[1] < 90 else -tokens, mask),
    )
    with pytest.raises(NotExportable, match="other vectors"):
        export_transformer(pin_model(EncoderOptions(str(model)), cleaning=1))


def test_an_operator_that_onnx_lacks_is_named_with_no_other_noise(model, monkeypatch, capfd):
    monkeypatch.setattr(Pooling, "forward", lambda self, tokens, mask: tokens[:, 0].diff())
    with pytest.raises(NotExportable, match="aten::diff"):
        export_transformer(pin_model(EncoderOptions(str(model)), cleaning=1))
    assert capfd.readouterr() == ("", "")
