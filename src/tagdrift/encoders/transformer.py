"""A frozen Hugging Face model as an encoder."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer, normalizers

from tagdrift.encoders.options import Pin
from tagdrift.encoders.pinning import model_folder
from tagdrift.encoders.pooling import Pooling, read_config
from tagdrift.errors import ModelError
from tagdrift.neural.batching import TOKENS_PER_BATCH, batches_by_length, padded
from tagdrift.neural.devices import Device, inference_dtype, resolve_device
from tagdrift.neural.pretrained import (
    load_model,
    load_tokenizer,
    loading,
    text_encoder,
    token_ids,
    token_limit,
)


class TransformerEncoder:
    def __init__(self, pin: Pin, device: Device = "auto") -> None:
        self.pin = pin
        self.device = resolve_device(device)
        folder = model_folder(pin)
        remedy = "Choose a text model that transformers loads with no custom code."
        with loading(pin.model, "an encoder", remedy):
            self._load(folder)
            self.dimension: int = self._embed(self._tokenize(["a"])).shape[1]

    def encode(
        self, texts: Sequence[str], on_batch: Callable[[int], object] = lambda _: None
    ) -> NDArray[np.float16]:
        return self._encode_rows(self._tokenize(texts), on_batch)

    def encode_tokens(
        self, ids: Sequence[int], on_batch: Callable[[int], object]
    ) -> NDArray[np.float16]:
        """The vector of each token, as a text by itself."""
        framed = self.plain_tokenizer().encode("a")
        text = np.flatnonzero(np.logical_not(framed.special_tokens_mask))
        before, after = framed.ids[: text[0]], framed.ids[text[-1] + 1 :]
        return self._encode_rows([[*before, each, *after] for each in ids], on_batch)

    def plain_tokenizer(self) -> Tokenizer:
        """A copy of the model's, which works without transformers, and neither cuts nor pads."""
        if not self._tokenizer.is_fast:
            raise ModelError(
                f"{self.pin.model} needs a tokenizer that the tokenizers library can run.",
                "Choose a model that has a tokenizer.json.",
            )
        plain: Tokenizer = Tokenizer.from_str(self._tokenizer.backend_tokenizer.to_str())
        plain.no_padding()
        plain.no_truncation()
        if self._lower:
            steps = [normalizers.Lowercase(), plain.normalizer]
            plain.normalizer = normalizers.Sequence([step for step in steps if step is not None])
        return plain

    def _encode_rows(
        self, rows: list[list[int]], on_batch: Callable[[int], object]
    ) -> NDArray[np.float16]:
        vectors = np.empty((len(rows), self.dimension), dtype=np.float16)
        for batch in batches_by_length([len(row) for row in rows], TOKENS_PER_BATCH[self.device]):
            vectors[batch] = self._embed([rows[position] for position in batch])
            on_batch(len(batch))
        return vectors

    def _load(self, folder: Path) -> None:
        self._tokenizer = load_tokenizer(folder)
        self._tokenizing = threading.Lock()  # a tokenizer changes its own settings on each call
        self._model = text_encoder(load_model(folder, inference_dtype(self.device))).to(self.device)
        self._pooling = Pooling(folder, self.pin.unit_length).to(self.device)

        text = read_config(folder / "sentence_bert_config.json")
        self._lower = bool(text.get("do_lower_case"))
        wanted = self.pin.max_tokens, text.get("max_seq_length")
        self._max_tokens = token_limit(self._tokenizer, self._model, *wanted)
        prompts = read_config(folder / "config_sentence_transformers.json")
        self._prompt = prompts.get("prompts", {}).get(prompts.get("default_prompt_name"), "")

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        prompted = [self._prompt + text for text in texts]
        cased = [text.lower() for text in prompted] if self._lower else prompted
        with self._tokenizing:
            return token_ids(self._tokenizer, cased, self._max_tokens)

    @torch.inference_mode()
    def _embed(self, rows: list[list[int]]) -> NDArray[np.float16]:
        ids, mask = (
            tensor.to(self.device) for tensor in padded(rows, self._tokenizer.pad_token_id or 0)
        )
        tokens = self._model(input_ids=ids, attention_mask=mask).last_hidden_state
        vectors: torch.Tensor = self._pooling(tokens, mask)
        if not vectors.isfinite().all():
            raise ModelError(
                f"{self.pin.model} overflows in {self._model.dtype}.",
                'Set device = "cpu", or choose another encoder.',
            )
        return vectors.half().cpu().numpy()
