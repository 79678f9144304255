"""A frozen Hugging Face model as an encoder."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from tagdrift.encoders.options import Pin
from tagdrift.encoders.pinning import model_folder
from tagdrift.encoders.pooling import Pooling, read_config
from tagdrift.errors import ModelError
from tagdrift.neural.batching import batches_by_length, padded
from tagdrift.neural.devices import Device, inference_dtype, resolve_device

# A CPU is fastest while a batch's activations stay in its cache; a GPU wants all it can get.
_TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 65_536}
# No token is longer, so a text cut here loses nothing and a huge one costs nothing.
_CHARACTERS_PER_TOKEN = 100


class TransformerEncoder:
    def __init__(self, pin: Pin, device: Device = "auto") -> None:
        self.pin = pin
        self.device = resolve_device(device)
        folder = model_folder(pin)
        try:
            self._load(folder)
            self.dimension: int = self._embed(self._tokenize(["a"])).shape[1]
        except ModelError:
            raise
        except Exception as error:  # each library on the way has errors of its own
            cause = str(error).partition("\n")[0][:200]
            raise ModelError(
                f"{pin.model} cannot be used as an encoder: {cause}",
                "Choose a text model that transformers loads with no custom code.",
            ) from error

    def encode(
        self, texts: Sequence[str], on_batch: Callable[[int], object] = lambda _: None
    ) -> NDArray[np.float16]:
        """A unit vector for each text. `on_batch` is told how many more are done."""
        vectors = np.empty((len(texts), self.dimension), dtype=np.float16)
        rows = self._tokenize(texts) if len(texts) else []
        for batch in batches_by_length([len(row) for row in rows], _TOKENS_PER_BATCH[self.device]):
            vectors[batch] = self._embed([rows[position] for position in batch])
            on_batch(len(batch))
        return vectors

    def _load(self, folder: Path) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, trust_remote_code=False
        )
        self._tokenizing = threading.Lock()  # a tokenizer changes its own settings on each call
        self._model = _load_model(folder, inference_dtype(self.device)).to(self.device)
        self._pooling = Pooling(folder).to(self.device)

        text = read_config(folder / "sentence_bert_config.json")
        self._lower = bool(text.get("do_lower_case"))
        limits = (
            self.pin.max_tokens,
            text.get("max_seq_length"),
            self._tokenizer.model_max_length,
            getattr(self._model.config, "max_position_embeddings", None),
        )
        self._max_tokens = min(limit for limit in limits if limit and limit > 0)
        prompts = read_config(folder / "config_sentence_transformers.json")
        self._prompt = prompts.get("prompts", {}).get(prompts.get("default_prompt_name"), "")

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        cut = [self._prompt + text[: self._max_tokens * _CHARACTERS_PER_TOKEN] for text in texts]
        with self._tokenizing:
            encoded = self._tokenizer(
                [text.lower() for text in cut] if self._lower else cut,
                truncation=True,
                max_length=self._max_tokens,
                return_attention_mask=False,
                return_token_type_ids=False,
            )
        return list(encoded["input_ids"])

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


@lru_cache(maxsize=2)
def load_encoder(pin: Pin, device: Device) -> TransformerEncoder:
    """The process's one copy of an encoder."""
    return TransformerEncoder(pin, device)


def _load_model(folder: Path, dtype: torch.dtype) -> Any:
    model, report = transformers.AutoModel.from_pretrained(
        folder, dtype=dtype, trust_remote_code=False, output_loading_info=True
    )
    unused = ("pooler", "decoder")
    if any(not name.startswith(unused) for name in report["missing_keys"]):
        # They would be drawn at random, and anew in every process.
        raise ValueError("some of its weights are missing")
    model.config.use_cache = False
    return (model.get_encoder() if hasattr(model, "decoder") else model).eval()
