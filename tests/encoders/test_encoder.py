"""These need only torch, transformers and sentence-transformers, so they run on a GPU host."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from support.invented_posts import WORDS
from support.tiny_models import save_tiny_encoder, save_tiny_seq2seq

from tagdrift.encoders import transformer
from tagdrift.encoders.options import EncoderOptions
from tagdrift.encoders.pinning import folder_has_changed, pin_model
from tagdrift.encoders.transformer import TransformerEncoder
from tagdrift.errors import ModelError
from tagdrift.neural import batching, frozen
from tagdrift.neural.batching import batches_by_length

TEXTS = [" ".join(WORDS[start : start + 1 + start % 40]) for start in range(90)]
PROMPTED = {"prompts": {"post": "ba be bi bo "}, "default_prompt_name": "post"}
DEVICES = [
    "cpu",
    pytest.param(
        "cuda",
        marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")],
    ),
]


def pinned(folder, cleaning=1, **options):
    return pin_model(EncoderOptions(str(folder), **options), cleaning)


def encoded(folder, texts=TEXTS, device="cpu", **options):
    return TransformerEncoder(pinned(folder, **options), device).encode(texts).astype(np.float32)


def assert_alike(vectors, expected):
    np.testing.assert_allclose(vectors, expected, atol=0.015)


def stacked(model, folder, *stack, **options):
    stack = [modules.Transformer(str(model)), *stack]
    SentenceTransformer(modules=stack, device="cpu", **options).save(
        str(folder), create_model_card=False
    )


def reference(folder, **options):
    peer = SentenceTransformer(str(folder), device="cpu")
    return peer.encode(TEXTS, normalize_embeddings=True, **options)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize(
    "mode", ["mean", "cls", "max", "weightedmean", "lasttoken", ("mean_sqrt_len_tokens", "cls")]
)
def test_pooling_is_what_sentence_transformers_would_do(
    model, tmp_path, mode, include_prompt, device
):
    stacked(model, tmp_path, modules.Pooling(32, mode, include_prompt), **PROMPTED)
    assert_alike(encoded(tmp_path, device=device), reference(tmp_path))


@pytest.mark.parametrize(
    "layers",
    [
        lambda: [modules.Dense(32, 32, use_residual=True)],
        lambda: [modules.Dense(32, 8, bias=False, use_residual=True), modules.Normalize()],
        lambda: [modules.Normalize(), modules.Dense(32, 8)],
        lambda: [modules.Dense(32, 8, activation_function=torch.nn.PReLU())],
    ],
)
def test_the_layers_after_pooling_are_run_in_order(model, tmp_path, layers):
    stacked(model, tmp_path, modules.Pooling(32), *layers(), truncate_dim=6)
    assert_alike(encoded(tmp_path), reference(tmp_path))


def test_older_files_names_and_flags(model, tmp_path):
    stacked(model, tmp_path, modules.Pooling(32), modules.Dense(32, 8))
    flags = {"word_embedding_dimension": 32, "pooling_mode_max_tokens": True}
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps(flags))
    (tmp_path / "2_Dense/config.json").write_text('{"in_features": 32, "out_features": 8}')
    (tmp_path / "sentence_bert_config.json").unlink()
    (tmp_path / "sentence_roberta_config.json").write_text('{"max_seq_length": 7}')
    assert_alike(encoded(tmp_path), reference(tmp_path))


@pytest.mark.parametrize("prompt", ["bo bu: ", ""])
def test_the_settings_prompt_replaces_the_models(model, tmp_path, prompt):
    stacked(model, tmp_path, modules.Pooling(32, include_prompt=False), **PROMPTED)
    assert_alike(encoded(tmp_path, prompt=prompt), reference(tmp_path, prompt=prompt))


def test_a_prompt_that_leaves_no_room_is_refused(model):
    with pytest.raises(ModelError, match="leaves none for a post"):
        encoded(model, prompt="ba be ", max_tokens=4)


def test_a_model_with_only_a_sentencepiece_file(tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    folder = save_tiny_seq2seq(tmp_path, "t5")
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with (folder / "spiece.model").open("wb") as file:
        ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "vocab_size": 30}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(TEXTS), model_writer=file, minloglevel=2, **ids
        )
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "spiece.model"))
    encoder = TransformerEncoder(pinned(folder), "cpu")
    assert encoder.tokenize(TEXTS[:9]) == pieces.encode(TEXTS[:9], add_eos=True)
    (folder / "spiece.model").write_text("cut short")
    with pytest.raises(ModelError, match=r"spiece\.model"):
        encoded(folder)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("has_bfloat16", [True, False])
def test_a_model_that_overflows_in_float16_is_widened(
    model, tmp_path, monkeypatch, device, has_bfloat16
):
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    weights = load_file(model / "model.safetensors")
    weights["embeddings.position_embeddings.weight"][30, 0] = 1e5  # only long texts meet it
    save_file(weights, tmp_path / "model.safetensors")
    monkeypatch.setattr(frozen, "inference_dtype", lambda _: torch.float16)
    monkeypatch.setattr(frozen, "speed_up", lambda _: None)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_bfloat16)
    encoder = TransformerEncoder(pinned(tmp_path), device)
    assert encoder.dtype is torch.float16
    assert_alike(encoder.encode(TEXTS), reference(tmp_path))
    assert encoder.dtype is (torch.bfloat16 if has_bfloat16 else torch.float32)

    weights["embeddings.position_embeddings.weight"][0, 0] = torch.nan
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match="not finite"):
        encoded(tmp_path, device=device)


@pytest.mark.parametrize("device", DEVICES)
def test_a_vector_does_not_depend_on_its_batch_or_device(model, device):
    alone = TransformerEncoder(pinned(model), "cpu")
    together = encoded(model, device=device)
    assert_alike(together, np.vstack([alone.encode([text]) for text in TEXTS]))
    assert np.abs(together[0] - together[1]).max() > 0.1


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "bart", "mpnet", "t5"])
def test_the_faster_kernels_compute_what_the_model_does(model, tmp_path, monkeypatch, family):
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    sizes = {"vocab_size": 200, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    # Weights large enough that attention and GELU are far from uniform and linear.
    spread = {"initializer_range": 0.3, "init_std": 0.3, "decoder_layers": 0}
    config = transformers.AutoConfig.for_model(family, **sizes, **spread)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    monkeypatch.setattr(frozen, "inference_dtype", lambda _: torch.float32)
    faster = encoded(tmp_path)
    monkeypatch.setattr(frozen, "speed_up", lambda _: None)
    np.testing.assert_allclose(faster, encoded(tmp_path), atol=0.001)


@pytest.mark.parametrize("device", DEVICES)
def test_chunks_and_workers_keep_the_order_and_count_each_text_once(model, monkeypatch, device):
    expected, done = encoded(model), []
    monkeypatch.setitem(transformer._TEXTS_PER_CHUNK, device, 7)
    with ThreadPoolExecutor(3) as pool:
        monkeypatch.setattr(transformer, "workers", lambda _: batching.DevicePool(pool, 3))
        encoder = TransformerEncoder(pinned(model), device)
        assert_alike(encoder.encode(TEXTS, done.append), expected)
        assert encoder.encode([]).shape == (0, 32)
    assert sum(done) == len(TEXTS)


def test_each_core_gets_a_worker_and_other_threads_keep_theirs():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        pool, size = batching._on_cores()
        with pool, ThreadPoolExecutor(1) as later:
            threads = [
                executor.submit(torch.get_num_threads).result() for executor in (pool, later)
            ]
    finally:
        torch.set_num_threads(before)
    assert (size, threads) == (2, [1, 2])


@pytest.mark.parametrize("device", DEVICES)
def test_a_batch_that_does_not_fit_in_memory_is_halved(model, device):
    encoder, room = TransformerEncoder(pinned(model), device), 100

    def allocate(_module, _args, inputs):
        if inputs["input_ids"].numel() > room:
            raise torch.OutOfMemoryError

    encoder._frozen.model.register_forward_pre_hook(allocate, with_kwargs=True)
    assert_alike(encoder.encode(TEXTS), encoded(model))
    room = 0
    with pytest.raises(ModelError, match="too little free memory"):
        encoder.encode(TEXTS)


def test_long_texts_are_cut_at_max_tokens(model):
    short, long = encoded(model, ["ba be", "ba be " + "bi " * 100_000], max_tokens=4)
    assert_alike(short, long)


def test_a_tokenizer_written_in_python_will_do(tmp_path):
    folder = save_tiny_encoder(tmp_path)
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "PerceiverTokenizer"}')
    short, long, other = encoded(folder, ["ba", "ba be", "bo"], max_tokens=4)
    assert_alike(short, long)
    assert np.abs(short - other).max() > 0.1


def test_the_encoder_half_of_a_sequence_to_sequence_model_is_used(model, tmp_path):
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    transformers.T5Model(transformers.T5Config(vocab_size=200, **sizes)).save_pretrained(tmp_path)
    assert np.linalg.norm(encoded(tmp_path), axis=1) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("family", ["bert", "bart", "t5"])
def test_weights_with_no_tokenizer_are_refused(tmp_path, family):
    folder = (
        save_tiny_encoder(tmp_path) if family == "bert" else save_tiny_seq2seq(tmp_path, family)
    )
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(ModelError, match="has no tokenizer"):
        encoded(folder)


def test_missing_weights_are_refused_and_not_drawn_at_random(model, tmp_path):
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    weights = load_file(model / "model.safetensors")
    del weights["embeddings.word_embeddings.weight"]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match="weights are missing"):
        encoded(tmp_path)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_damaged_model_is_named(model, tmp_path, name):
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(ModelError, match="cannot be used as an encoder"):
        encoded(tmp_path)


def test_the_fingerprint_follows_all_that_decides_a_vector_and_nothing_else(model, tmp_path):
    copy, pooled, retokenized = (shutil.copytree(model, tmp_path / name) for name in "abc")
    assert pinned(copy).fingerprint == pinned(model).fingerprint
    (pooled / "1_Pooling").mkdir()
    (pooled / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    (retokenized / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    reweighted = save_tiny_encoder(tmp_path / "d", seed=1)
    pins = [pinned(folder) for folder in (model, pooled, retokenized, reweighted)]
    pins += [pinned(model, max_tokens=50), pinned(model, cleaning=2), pinned(model, prompt="a")]
    assert pinned(model, prompt="").fingerprint == pinned(model).fingerprint
    assert len({pin.fingerprint for pin in pins}) == len(pins)


def test_a_folder_that_changed_is_not_loaded_under_its_old_pin(tmp_path):
    pin = pinned(save_tiny_encoder(tmp_path))
    (tmp_path / "config.json").touch()
    assert not folder_has_changed(pin)
    save_tiny_encoder(tmp_path, seed=1)
    with pytest.raises(ModelError, match="has changed"):
        TransformerEncoder(pin, "cpu")


def test_batches_keep_to_their_budget():
    batches = [batch.tolist() for batch in batches_by_length([3, 9, 2, 4, 30, 2], budget=12)]
    assert batches == [[4], [1], [3, 0, 2], [5]]
