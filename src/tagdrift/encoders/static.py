"""A text as the sum of its tokens' vectors. Once those are cached, this needs no torch.

They lie in the Hugging Face cache like the model that they come from, and hold nothing of any post.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Literal

import numpy as np
from filelock import FileLock
from huggingface_hub import constants
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from scipy.sparse import csr_array
from tokenizers import Tokenizer

from tagdrift.encoders.options import Pin, source_model
from tagdrift.errors import ModelError
from tagdrift.neural.devices import Device
from tagdrift.neural.inputs import head, is_placeholder_tokenizer

# Tokenising is most of the cost, and a batch tokenises each of its distinct words once.
_TEXTS_PER_BATCH = 65_536

_WORDS_PER_SEQUENCE = 64  # the tokenizer has a cost for each sequence, and a thread for each

log = logging.getLogger(__name__)

TokenTable = tuple[Tokenizer, NDArray[np.float16]]  # a row for each token id


class StaticEncoder:
    device: Literal["cpu", "cuda"] = "cpu"

    def __init__(self, pin: Pin, device: Device = "auto") -> None:
        """`device` is where the token vectors are distilled, if this machine has none yet."""
        self.pin = pin
        self._tokenizer, self._table = token_table(pin, device)
        self.dimension: int = self._table.shape[1]

    def encode(
        self, texts: Sequence[str], on_batch: Callable[[int], object] = lambda _: None
    ) -> NDArray[np.float16]:
        vectors = np.empty((len(texts), self.dimension), dtype=np.float16)
        for start in range(0, len(texts), _TEXTS_PER_BATCH):
            batch = slice(start, start + _TEXTS_PER_BATCH)
            vectors[batch] = sums = self._embed(texts[batch])
            on_batch(len(sums))
        return vectors

    def _embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        words, words_of_texts = self._split(texts)
        tokens, tokens_of_words = self._tokenize(words)
        counts = words_of_texts @ tokens_of_words
        sums: NDArray[np.float32] = counts @ self._table[tokens].astype(np.float32)
        if self.pin.unit_length:
            sums[np.diff(counts.indptr) == 0] = 1  # a text with no token has a direction too
            sums /= np.sqrt(np.vecdot(sums, sums))[:, None]
        return sums

    def _split(self, texts: Sequence[str]) -> tuple[list[str], csr_array]:
        """The distinct words, and how often each text has each among its first `max_tokens`."""
        limit = self.pin.max_tokens
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        numbered: list[int] = []
        ends = [0]
        for text in texts:
            words = head(text, limit).split()[:limit]
            numbered += map(numbers.__getitem__, words)
            ends.append(len(numbered))
        return list(numbers), _counts(np.array(numbered, np.int32), np.array(ends), len(numbers))

    def _tokenize(self, words: list[str]) -> tuple[NDArray[np.int32], csr_array]:
        """The distinct tokens, and how often each word has each."""
        spaced = [" " + word for word in words]  # as BPE and Unigram meet a word in running text
        starts = np.arange(0, len(words), _WORDS_PER_SEQUENCE)
        sequences = self._tokenizer.encode_batch(
            [spaced[start : start + _WORDS_PER_SEQUENCE] for start in starts],
            is_pretokenized=True,
            add_special_tokens=False,
        )
        ids = np.fromiter(chain.from_iterable(sequence.ids for sequence in sequences), np.int32)
        word_ids = chain.from_iterable(sequence.word_ids for sequence in sequences)
        owners = np.fromiter(word_ids, np.int64)
        owners += np.repeat(starts, [len(sequence) for sequence in sequences])
        tokens, columns = np.unique(ids, return_inverse=True)
        ends = np.searchsorted(owners, np.arange(len(words) + 1))
        return tokens, _counts(columns, ends, len(tokens))


def _counts(columns: NDArray[np.integer], ends: NDArray[np.integer], width: int) -> csr_array:
    ones = np.ones(len(columns), np.float32)
    return csr_array((ones, columns, ends), shape=(len(ends) - 1, width))


def token_table(pin: Pin, device: Device) -> TokenTable:
    path = Path(constants.HF_ASSETS_CACHE, "tagdrift", f"static-{pin.fingerprint}.safetensors")
    try:
        if table := _read_table(path):
            return table
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            return _read_table(path) or _make_table(path, pin, device)
    except OSError as error:
        raise ModelError(
            f"The static encoder cannot keep its vectors in {path.parent}: {error.strerror}.",
            "Set HF_ASSETS_CACHE to a folder that you can write to.",
        ) from error


def _read_table(path: Path) -> TokenTable | None:
    try:
        arrays = load_file(path)
    except (FileNotFoundError, SafetensorError):  # a damaged one is made again
        return None
    tokenizer = Tokenizer.from_buffer(arrays["tokenizer"].tobytes())
    special_tokens = len(tokenizer.get_added_tokens_decoder())
    if is_placeholder_tokenizer(tokenizer.get_vocab_size(), special_tokens):
        return None  # distilling it again says what is wrong with the model
    return tokenizer, arrays["vectors"]


def _make_table(path: Path, pin: Pin, device: Device) -> TokenTable:
    log.info("Distilling %s into token vectors, once on this machine.", source_model(pin.model))
    from tagdrift.encoders.distillation import distil

    tokenizer, vectors = distil(pin, device)
    described = np.frombuffer(tokenizer.to_str().encode(), np.uint8)
    draft = path.with_suffix(".tmp")
    with draft.open("wb") as file:
        file.write(save({"tokenizer": described, "vectors": vectors}))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    return tokenizer, vectors
