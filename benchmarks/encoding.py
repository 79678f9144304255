"""Encoding speed beside sentence-transformers and the machine's own limit, in one run.

On a GPU it needs only torch, transformers and sentence-transformers, so it runs on a bare host.
"""

import json
import time
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from benchmarks.results import Figure, Result, section_table
from benchmarks.timing import seconds_of
from tagdrift.encoders.interface import load_encoder
from tagdrift.encoders.options import DEFAULT_MODEL, STATIC, EncoderOptions
from tagdrift.encoders.pinning import model_folder, pin_model
from tagdrift.encoders.transformer import TransformerEncoder
from tagdrift.neural.batching import TOKENS_PER_BATCH, workers
from tagdrift.neural.cpu_kernels import PackedLinear, has_onednn
from tagdrift.neural.devices import inference_dtype

ROUNDS = 3
POSTS = {"cpu": 2_048, "cuda": 65_536}
BATCH_SIZES = {"cpu": [8, 16, 32, 64], "cuda": [256, 1_024, 4_096]}
STATIC_POSTS = 65_536

Encode = Callable[[list[str]], np.ndarray]


def measure(texts: list[str], model: str = DEFAULT_MODEL, scale: float = 1) -> Result:
    """Medians of alternating rounds, each on a fresh draw of these real texts."""
    options = EncoderOptions(model)
    ours = TransformerEncoder(pin_model(options, cleaning=0))
    load_peer = partial(SentenceTransformer, str(model_folder(ours.pin)), device=ours.device)
    # float32 is what it takes for published weights, also if these were saved narrower.
    plain, tuned = load_peer().float(), load_peer().to(inference_dtype(ours.device))
    tuned.max_seq_length = min(tuned.max_seq_length, options.max_tokens)

    posts = max(16, round(scale * POSTS[ours.device]))
    draw = partial(_draw, np.random.default_rng(0), texts)
    trial = draw(posts // 4)
    encoders: dict[str, Encode] = {"ours": ours.encode, "plain": plain.encode}
    others = _other_runtimes(ours, posts, scale) if ours.device == "cpu" else {}
    for encode in (*encoders.values(), tuned.encode):
        encode(trial[: posts // 16])
    by_size = {size: partial(tuned.encode, batch_size=size) for size in BATCH_SIZES[ours.device]}
    best_size = max(by_size, key=lambda size: _rate(by_size[size], trial))
    encoders["tuned"] = by_size[best_size]
    _require_agreement(ours.encode, plain.encode, trial[:64])

    per_post = _weights(plain) * 2 * np.mean([len(row) for row in ours.tokenize(draw(20 * posts))])
    rounds = [
        {name: _rate(encode, sample) for name, encode in encoders.items()}
        | {name: _rate(encode, draw(count)) for name, (encode, count) in others.items()}
        | {name: rate / per_post for name, rate in _product_rates(ours).items()}
        for sample in map(draw, ROUNDS * [posts])
    ]
    rates = {name: median(measured[name] for measured in rounds) for name in rounds[0]}
    precision = str(inference_dtype(ours.device)).removeprefix("torch.")
    pairs = {
        "Encoding, beside sentence-transformers as it comes": ("ours", "plain"),
        f"Encoding, beside it in {precision} with batches of {best_size}": ("ours", "tuned"),
        "Encoding, beside what torch's best matrix product allows": ("ours", "product"),
        "Encoding, beside what that allows with weights packed ahead": ("ours", "packed"),
        f"ONNX Runtime in float32, beside torch in {precision}": ("onnx", "ours"),
        "One text at a time on ONNX Runtime, beside torch": ("lone onnx", "lone torch"),
        "The same, beside itself on one thread": ("lone onnx", "lone onnx, one thread"),
        "The static encoder, beside its transformer": ("static", "ours"),
    }
    figures = [
        Figure(work, "posts/s", rates[one], rates[other])
        for work, (one, other) in pairs.items()
        if one in rates and other in rates
    ]
    return Result(f"Encoding real posts with {Path(model).name}, on {ours.device}", figures)


def _draw(random: np.random.Generator, texts: list[str], count: int) -> list[str]:
    return [texts[place] for place in random.permutation(len(texts))[:count]]


def _other_runtimes(
    ours: TransformerEncoder, posts: int, scale: float
) -> dict[str, tuple[Encode, int]]:
    """Each with the number of posts that it is timed on."""
    from tagdrift.encoders.onnx import OnnxEncoder
    from tagdrift.encoders.onnx_export import export_transformer

    static = load_encoder(pin_model(EncoderOptions(f"{STATIC}:{ours.pin.model}"), 0), "cpu")
    static.encode(["a"])
    graph = export_transformer(ours.pin)
    served, building = (OnnxEncoder(ours.pin, graph, n) for n in (None, workers("cpu").size))
    lone = {"lone torch": ours, "lone onnx": served, "lone onnx, one thread": building}
    return {
        "static": (static.encode, round(scale * STATIC_POSTS)),
        "onnx": (building.encode, posts),
        **{name: (partial(_one_by_one, of.encode), posts // 8) for name, of in lone.items()},
    }


def _one_by_one(encode: Encode, texts: list[str]) -> np.ndarray:
    return np.vstack([encode([text]) for text in texts])


def _rate(encode: Encode, texts: list[str]) -> float:
    return len(texts) / seconds_of(encode, texts)


def _require_agreement(ours: Encode, theirs: Encode, texts: list[str]) -> None:
    expected = theirs(texts)
    cosine = np.median(np.vecdot(ours(texts), expected) / np.linalg.norm(expected, axis=1))
    if cosine < 0.999:
        raise SystemExit(f"The two libraries' vectors differ: their median cosine is {cosine:.4f}.")


def _weights(model: torch.nn.Module) -> int:
    """Those that every token is multiplied by. Attention is left out, which counts against us."""
    return sum(
        layer.weight.numel()
        for name, layer in model.named_modules()
        if isinstance(layer, torch.nn.Linear) and "pooler" not in name
    )


def _product_rates(encoder: TransformerEncoder) -> dict[str, float]:
    """Operations a second with every worker multiplying, at the best of a few shapes."""
    device, dtype, width = encoder.device, inference_dtype(encoder.device), encoder.dimension
    pool, size = workers(device)
    rates: dict[str, float] = {}
    for shape in [(width, 4 * width), (4 * width, width), (1_024, 1_024)]:
        layers = {"product": torch.nn.Linear(*shape, bias=False, device=device, dtype=dtype)}
        if device == "cpu" and has_onednn():
            layers["packed"] = pool.submit(PackedLinear, layers["product"]).result()
        inputs = torch.randn(TOKENS_PER_BATCH[device], shape[0], device=device, dtype=dtype)
        for name, layer in layers.items():
            products = sum(pool.map(_products_a_second, size * [partial(layer, inputs)]))
            rates[name] = max(rates.get(name, 0), products * 2 * inputs.numel() * shape[1])
    return rates


@torch.inference_mode()
def _products_a_second(multiply: Callable[[], torch.Tensor]) -> float:
    multiply()[0, 0].item()
    started, done = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < 0.3:
        multiply()[0, 0].item()  # waits for a GPU
        done += 1
    return done / seconds


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "texts", type=Path, help="from: tagdrift sql --json 'SELECT text FROM posts'"
    )
    parser.add_argument("--scale", type=float, default=1, help="of the posts that a round encodes")
    parser.add_argument("--model", default=DEFAULT_MODEL)


def run(texts: Path, scale: float, model: str) -> None:
    rows = map(json.loads, texts.read_bytes().splitlines())
    print(section_table(measure([row["text"] for row in rows], model, scale)))
