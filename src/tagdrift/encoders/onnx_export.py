"""From a pinned transformer to one ONNX graph, from token ids to the finished vector."""

import io
import json
import warnings
from dataclasses import asdict
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from tagdrift.encoders.onnx import INPUT, OUTPUT, RULES, TOKENIZER, OnnxEncoder
from tagdrift.encoders.options import Pin
from tagdrift.encoders.pinning import model_folder
from tagdrift.encoders.pooling import Pooling
from tagdrift.encoders.transformer import TextTokenizer, load_reader, load_recipe, loading_encoder
from tagdrift.errors import ModelError, NotExportable
from tagdrift.neural.added_layers.interface import added_layers
from tagdrift.neural.batching import workers

_OPSET = 20  # the first with GELU
_TOLERANCE = 0.002  # of a unit vector's length: twice what storing it as float16 can move it
_SENTENCE = "The Senate votes at 9:30 — ¿qué pasó? 東京 🎉 "
# A trace fixes whatever Python decided on its way, so these vary in length and in batch size.
_PROBES = [*"abcde", _SENTENCE, _SENTENCE.upper(), _SENTENCE * 3, _SENTENCE * 1000]


class _TextToVector(nn.Module):
    def __init__(self, model: Any, pooling: Pooling) -> None:
        super().__init__()
        self.model, self.pooling = model, pooling

    def forward(self, ids: Tensor) -> Tensor:
        mask = torch.ones_like(ids)
        tokens = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        vectors: Tensor = self.pooling(tokens, mask)
        return vectors


def export_transformer(pin: Pin) -> bytes:
    """With its tokenizer inside, and only once it is seen to give torch's vectors."""
    return workers("cpu").pool.submit(_export, pin).result()  # one thread is quickest for probes


@torch.no_grad()
def _export(pin: Pin) -> bytes:
    folder = model_folder(pin)
    with loading_encoder(pin):
        model = load_reader(folder, torch.float32)
        pooling, tokenize = load_recipe(folder, pin, model)
    if added_layers(model):  # they treat some words in their own way, which no probe would show
        raise NotExportable("It has added layers.")
    whole, rows = _TextToVector(model, pooling).eval(), tokenize(_PROBES)
    inputs = [torch.tensor([row]) for row in rows]
    try:
        metadata = _metadata(tokenize)
        expected = torch.cat(list(map(whole, inputs))).numpy()
        model.set_attn_implementation("eager")  # its graph is the shortest
        exported = _trace(whole, inputs[2].repeat(2, 1)) + metadata
        found = OnnxEncoder(pin, exported).encode(_PROBES)
    except (MemoryError, OSError, ImportError) as error:  # no fault of the model's, so it may pass
        raise ModelError(f"{type(error).__name__}: {error}") from error
    except Exception as error:  # each library on the way has errors of its own
        raise NotExportable(str(error).partition("\n")[0][:200]) from error
    distances = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
    if not distances.max() <= _TOLERANCE:
        raise NotExportable("Its export gives other vectors than it does.")
    return exported


def _metadata(tokenize: TextTokenizer) -> bytes:
    """Protobuf merges messages that follow one another, so the weights need not be parsed."""
    texts = {TOKENIZER: tokenize.compiled().to_str(), RULES: json.dumps(asdict(tokenize.rules))}
    onnx.helper.set_model_props(message := onnx.ModelProto(), texts)
    return bytes(message.SerializeToString())


def _trace(whole: nn.Module, example: Tensor) -> bytes:
    """By tracing, which takes a second where `torch.export` takes ten or more."""
    graph: Any = io.BytesIO()
    # The exporter turns its log on as it starts, and a failure would print the whole graph.
    whole.register_forward_pre_hook(lambda *_: torch._C._jit_set_onnx_log_enabled(False))
    with warnings.catch_warnings(action="ignore"):  # of doubts that the probes settle
        torch.onnx.export(
            whole,
            (example,),
            graph,
            dynamo=False,
            opset_version=_OPSET,
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_axes={INPUT: {0: "texts", 1: "tokens"}},
        )
    return bytes(graph.getbuffer())
