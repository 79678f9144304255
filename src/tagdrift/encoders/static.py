"""A text as the sum of its tokens' vectors, which needs no torch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, count
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save
from scipy.sparse import csr_array
from tokenizers import Tokenizer

from tagdrift.encoders.options import Pin
from tagdrift.neural.inputs import head

# Tokenising is most of the cost, and a batch tokenises each of its distinct words once.
_TEXTS_PER_BATCH = 65_536

_WORDS_PER_SEQUENCE = 64  # the tokenizer has a cost for each sequence, and a thread for each


class StaticEncoder:
    device: Literal["cpu", "cuda"] = "cpu"

    def __init__(self, pin: Pin, table: bytes) -> None:
        self.pin = pin
        self._tokenizer, self._table = unpack_table(table)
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


def pack_table(tokenizer: Tokenizer, vectors: NDArray[np.float16]) -> bytes:
    """A tokenizer and a row for each of its token ids, as one safetensors file."""
    described = np.frombuffer(tokenizer.to_str().encode(), np.uint8)
    return save({"tokenizer": described, "vectors": vectors})


def unpack_table(table: bytes) -> tuple[Tokenizer, NDArray[np.float16]]:
    arrays = load(table)
    return Tokenizer.from_buffer(arrays["tokenizer"].tobytes()), arrays["vectors"]
