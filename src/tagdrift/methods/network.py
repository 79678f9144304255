"""What the neural baselines share: a pretrained model, its tokenizer and its device."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from tagdrift.encoders.recipe import default_prompt, save_prompt
from tagdrift.methods.interface import Queries, hashtag_table
from tagdrift.methods.options import NeuralOptions
from tagdrift.neural.batching import batches_by_length, padded
from tagdrift.neural.devices import Device, resolve_device
from tagdrift.neural.pretrained import (
    load_model,
    load_tokenizer,
    save_model,
    token_ids,
    token_limit,
)

_HASHTAGS = "hashtags.parquet"


class Network(ABC):
    """A `Baseline`, and once `prepare` has given it examples, a `Learner`."""

    auto_class: ClassVar[Any]
    rate_factors: ClassVar[dict[str, float]] = {}
    network: torch.nn.Module
    hashtags: pl.DataFrame  # those of its training posts
    lengths: list[int]

    def __init__(self, folder: Path, max_tokens: int, device: Literal["cpu", "cuda"]) -> None:
        """From a published model, or from what `save` wrote."""
        self.device, self.prompt = device, default_prompt(folder)
        self.tokenizer = load_tokenizer(folder)
        self.model = load_model(folder, torch.float32, self.auto_class).to(device)
        self._limit = token_limit(self.tokenizer, self.model, max_tokens)
        if (folder / _HASHTAGS).exists():
            self.hashtags = pl.read_parquet((folder / _HASHTAGS).read_bytes())

    def prepare(self, posts: pl.DataFrame) -> None:
        self.hashtags = hashtag_table(posts)
        self._rows = self.tokenize(posts["text"])

    @abstractmethod
    def loss(self, examples: NDArray[np.intp]) -> torch.Tensor: ...

    @abstractmethod
    def predict(self, queries: Queries, top: int) -> pl.DataFrame: ...

    def save(self, folder: Path) -> None:
        save_model(self.model, folder)
        self.tokenizer.save_pretrained(folder)
        if self.prompt:
            save_prompt(folder, self.prompt)
        with (folder / _HASHTAGS).open("wb") as file:
            self.hashtags.write_parquet(file)

    @classmethod
    def load(cls, folder: Path, options: NeuralOptions, device: Device) -> Self:
        return cls(folder, options.max_tokens, resolve_device(device))

    def tokenize(self, texts: pl.Series) -> list[list[int]]:
        return token_ids(self.tokenizer, [self.prompt + text for text in texts], self._limit)

    def inputs(self, rows: Sequence[Sequence[int]]) -> dict[str, torch.Tensor]:
        ids, mask = padded(rows, self.tokenizer.pad_token_id or 0)
        return {"input_ids": ids.to(self.device), "attention_mask": mask.to(self.device)}

    def batches(
        self, rows: list[list[int]], tokens: int
    ) -> Iterator[tuple[NDArray[np.intp], dict[str, torch.Tensor]]]:
        for positions in batches_by_length([len(row) for row in rows], tokens):
            yield positions, self.inputs([rows[position] for position in positions])
