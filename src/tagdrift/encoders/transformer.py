"""A frozen Hugging Face model as an encoder."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer, normalizers

from tagdrift.encoders.options import Pin
from tagdrift.encoders.pinning import model_folder
from tagdrift.encoders.pooling import Pooling
from tagdrift.encoders.recipe import ModelRecipe, read_recipe
from tagdrift.encoders.text_rules import TextRules
from tagdrift.errors import ModelError
from tagdrift.neural import pretrained
from tagdrift.neural.batching import (
    TOKENS_PER_BATCH,
    batches_by_length,
    map_ahead,
    padded,
    work_through,
    workers,
)
from tagdrift.neural.devices import Device, resolve_device
from tagdrift.neural.frozen import FrozenModel

Rows = list[list[int]]  # token ids, a row for each text

_Batch = Sequence[tuple[int, list[int]]]  # each text's position and row, the longest first

# Tokenised and sorted together: enough that a batch's texts are of nearly one length.
_TEXTS_PER_CHUNK = {"cpu": 2_048, "cuda": 16_384}

_SMALLEST_BATCH = 256  # tokens. Fewer are not worth a worker of their own


class TransformerEncoder:
    def __init__(self, pin: Pin, device: Device = "auto") -> None:
        self.pin = pin
        self.device = resolve_device(device)
        self._budget = TOKENS_PER_BATCH[self.device]
        folder = model_folder(pin)
        with loading_encoder(pin):
            self.dimension: int = workers(self.device).pool.submit(self._start, folder).result()

    @property
    def dtype(self) -> torch.dtype:
        return self._frozen.dtype

    def encode(
        self, texts: Sequence[str], on_batch: Callable[[int], object] = lambda _: None
    ) -> NDArray[np.float16]:
        size = _TEXTS_PER_CHUNK[self.device]
        chunks = (texts[start : start + size] for start in range(0, len(texts), size))
        with ThreadPoolExecutor(1, "tokenize") as background:
            tokenized = map_ahead(background, self.tokenize, chunks, ahead=1)
            return self.encode_ids(tokenized, len(texts), on_batch)

    def encode_ids(
        self, chunks: Iterable[Rows], total: int, on_batch: Callable[[int], object]
    ) -> NDArray[np.float16]:
        """As `encode`, for `total` texts that are tokenised already."""
        vectors = np.empty((total, self.dimension), dtype=np.float16)

        def fill(batch: _Batch) -> None:
            positions, rows = map(list, zip(*batch, strict=True))
            vectors[positions] = self._embed(rows)

        batches = self._batches(chunks)
        for done in work_through(batches, fill, self.device, self.pin.model, self._shrink_to):
            on_batch(done)
        return vectors

    def _start(self, folder: Path) -> int:
        """Returns the vectors' dimension."""
        self._frozen = FrozenModel(self.pin.model, partial(load_reader, folder), self.device)
        pooling, self.tokenize = load_recipe(folder, self.pin, self._frozen.model)
        self._pooling = pooling.to(self.device)
        return int(self._embed(self.tokenize(["a"])).shape[1])

    def _batches(self, chunks: Iterable[Rows]) -> Iterator[_Batch]:
        start = 0
        for rows in chunks:
            lengths = [len(row) for row in rows]
            share = max(sum(lengths) // workers(self.device).size, _SMALLEST_BATCH)
            for batch in batches_by_length(lengths, min(self._budget, share)):
                yield [(start + position, rows[position]) for position in batch.tolist()]
            start += len(rows)

    def _shrink_to(self, batch: _Batch) -> None:
        self._budget = min(self._budget, len(batch) * len(batch[0][1]))

    @torch.inference_mode()
    def _embed(self, rows: Rows) -> NDArray[np.float16]:
        ids, mask = padded(rows, self.tokenize.pad_id)
        if self.device == "cuda":
            ids, mask = (tensor.pin_memory().cuda(non_blocking=True) for tensor in (ids, mask))

        def pooled(model: Any) -> NDArray[np.float16]:
            tokens = model(input_ids=ids, attention_mask=mask).last_hidden_state
            vectors: NDArray[np.float16] = self._pooling(tokens, mask).half().cpu().numpy()
            return vectors

        return self._frozen.run(pooled)


class TextTokenizer:
    """From texts to token ids, as the model's own folder prescribes."""

    def __init__(self, folder: Path, model: Any, recipe: ModelRecipe, pin: Pin) -> None:
        self._tokenizer = pretrained.load_tokenizer(folder)
        self.pad_id: int = self._tokenizer.pad_token_id or 0
        limit = pretrained.token_limit(self._tokenizer, model, pin.max_tokens, recipe.max_tokens)
        prompt = recipe.prompt if pin.prompt is None else pin.prompt
        self.rules = TextRules(prompt, recipe.lowercase, limit)
        self._turn = threading.Lock()  # transformers' own call changes settings as it goes
        self._compiled: Tokenizer | None = getattr(self._tokenizer, "backend_tokenizer", None)
        if self._compiled:
            self._compiled.no_padding()
            self._compiled.enable_truncation(limit, direction=self._tokenizer.truncation_side)

    def __call__(self, texts: Sequence[str]) -> list[list[int]]:
        prepared = self.rules.apply(texts)
        if self._compiled:  # on every core, with no offsets and outside Python's lock
            return [encoding.ids for encoding in self._compiled.encode_batch_fast(prepared)]
        with self._turn:
            return pretrained.token_ids(self._tokenizer, prepared, self.rules.max_tokens)

    def prompt_tokens(self) -> int:
        """With those that open every text, as sentence-transformers counts them."""
        if not self.rules.prompt:
            return 0
        (ids,) = self([""])
        if len(ids) >= self.rules.max_tokens:
            raise ModelError(
                f"The prompt fills all {len(ids)} tokens, and leaves none for a post.",
                "Shorten `encoder.prompt`, or raise `encoder.max_tokens`.",
            )
        return len(ids) - (bool(ids) and ids[-1] in self._tokenizer.all_special_ids)

    def compiled(self) -> Tokenizer:
        """The part that works without transformers."""
        if not self._compiled:
            raise ModelError(
                "The model has a tokenizer that only transformers can run.",
                "Choose one that has a tokenizer.json.",
            )
        return self._compiled

    def standalone(self) -> Tokenizer:
        """A copy of that part, which lowers case itself and cuts no text."""
        copy: Tokenizer = Tokenizer.from_str(self.compiled().to_str())
        copy.no_truncation()
        if self.rules.lowercase:
            steps = [normalizers.Lowercase(), copy.normalizer]
            copy.normalizer = normalizers.Sequence([step for step in steps if step is not None])
        return copy


def load_reader(folder: Path, dtype: torch.dtype, layers: int | None = None) -> Any:
    """The model's reading half, on the CPU."""
    return pretrained.text_encoder(pretrained.load_model(folder, dtype, layers=layers))


def load_recipe(folder: Path, pin: Pin, reader: Any) -> tuple[Pooling, TextTokenizer]:
    """What comes after the reader, and what comes before it."""
    recipe = read_recipe(folder)
    tokenize = TextTokenizer(folder, reader, recipe, pin)
    return Pooling(recipe, tokenize.prompt_tokens(), pin.unit_length), tokenize


def loading_encoder(pin: Pin) -> AbstractContextManager[None]:
    remedy = "Choose a text model that transformers loads with no custom code."
    return pretrained.loading(pin.model, "an encoder", remedy)
