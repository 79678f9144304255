"""A text as the sum of its tokens' vectors, which needs no torch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, count
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save
from tokenizers import Tokenizer

from tagdrift.encoders.options import Pin
from tagdrift.kernels import kernel
from tagdrift.neural.inputs import head

# Tokenising is most of the cost, and a batch tokenises each of its distinct words once.
_TEXTS_PER_BATCH = 65_536

_WORDS_PER_SEQUENCE = 64  # the tokenizer has a cost for each sequence, and a thread for each

_Numbers = NDArray[np.int64]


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
        spellings, words, text_starts = self._split(texts)
        ids, word_starts = self._tokenize(spellings)
        distinct, tokens = np.unique(ids, return_inverse=True)
        sums = np.zeros((len(texts), self.dimension), np.float32)
        table = self._table[distinct].astype(np.float32)
        _add_tokens(sums, text_starts, words, word_starts, tokens, table)
        if self.pin.unit_length:
            sums[~sums.any(axis=1)] = 1  # a text with no token has a direction too
            sums /= np.sqrt(np.vecdot(sums, sums))[:, None]
        return sums

    def _split(self, texts: Sequence[str]) -> tuple[list[str], _Numbers, _Numbers]:
        """The distinct words, each text's first `max_tokens` by number, and where each starts."""
        limit = self.pin.max_tokens
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        numbered: list[int] = []
        starts = [0]
        for text in texts:
            words = head(text, limit).split()[:limit]
            numbered += map(numbers.__getitem__, words)
            starts.append(len(numbered))
        return list(numbers), np.array(numbered, np.int64), np.array(starts)

    def _tokenize(self, words: list[str]) -> tuple[NDArray[np.int32], _Numbers]:
        """The words' token ids, and where each word's start."""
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
        return ids, np.searchsorted(owners, np.arange(len(words) + 1))


@kernel
def _add_tokens(
    sums: NDArray[np.float32],
    text_starts: _Numbers,
    words: _Numbers,
    word_starts: _Numbers,
    tokens: _Numbers,
    table: NDArray[np.float32],
) -> None:
    for text in range(len(sums)):
        for word in words[text_starts[text] : text_starts[text + 1]]:
            for token in tokens[word_starts[word] : word_starts[word + 1]]:
                for axis in range(sums.shape[1]):
                    sums[text, axis] += table[token, axis]


def pack_table(tokenizer: Tokenizer, vectors: NDArray[np.float16]) -> bytes:
    """A tokenizer and a row for each of its token ids, as one safetensors file."""
    described = np.frombuffer(tokenizer.to_str().encode(), np.uint8)
    return save({"tokenizer": described, "vectors": vectors})


def unpack_table(table: bytes) -> tuple[Tokenizer, NDArray[np.float16]]:
    arrays = load(table)
    return Tokenizer.from_buffer(arrays["tokenizer"].tobytes()), arrays["vectors"]
