"""A multi-label head on a fine-tuned encoder.

A sigmoid for each of thousands of hashtags, started at random, spends its epochs learning to say
no. This head is a softmax instead, and each hashtag starts at the centre of its posts.
"""

from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import polars as pl
import torch
import transformers
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch.nn.functional import normalize

from tagdrift.methods.interface import PREDICTIONS, Queries, ranked
from tagdrift.methods.network import Network
from tagdrift.neural.batching import TOKENS_PER_BATCH, padded
from tagdrift.neural.devices import mixed_precision
from tagdrift.neural.pretrained import text_encoder

_HEAD = "head/weights.safetensors"  # in a folder, or it would pass for the encoder's weights
_SCALE = 20.0  # from cosines to logits


class Classifier(Network):
    auto_class = transformers.AutoModel
    rate_factors: ClassVar[dict[str, float]] = {"head.weight": 10.0, "head.bias": 10.0}

    def __init__(self, folder: Path, max_tokens: int, device: Literal["cpu", "cuda"]) -> None:
        super().__init__(folder, max_tokens, device)
        self._encoder = text_encoder(self.model)
        if (folder / _HEAD).exists():
            self._attach(**load_file(folder / _HEAD))

    def prepare(self, posts: pl.DataFrame) -> None:
        super().prepare(posts)
        places = pl.element().cast(pl.Enum(self.hashtags["hashtag"])).to_physical()
        self._labels = posts["hashtags"].list.eval(places).to_list()
        self.lengths = [len(row) for row in self._rows]

        sums = torch.zeros(self.hashtags.height, self.model.config.hidden_size, device=self.device)
        with torch.no_grad():
            for positions, inputs in self.batches(self._rows, TOKENS_PER_BATCH[self.device]):
                labels, is_real = self._labels_of(positions)
                sums.index_add_(0, labels[is_real], self._embed(inputs)[is_real.nonzero()[:, 0]])
        uses = torch.tensor(self.hashtags["posts"].to_list(), device=self.device)
        # Without the mean, which is nearly all of a vector under an encoder such as BART's.
        mean = sums.sum(0) / uses.sum()
        weight = normalize(sums / uses[:, None] - mean)
        self._attach(weight, bias=uses.log() / _SCALE - weight @ mean)

    def loss(self, examples: NDArray[np.intp]) -> torch.Tensor:
        vectors = self._embed(self.inputs([self._rows[example] for example in examples]))
        labels, is_real = self._labels_of(examples)
        likelihoods = self._logits(vectors).log_softmax(1).gather(1, labels)
        return -((likelihoods * is_real).sum(1) / is_real.sum(1)).mean()

    @torch.no_grad()
    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        rows, found = self.tokenize(queries.posts["text"]), [PREDICTIONS.to_frame()]
        for positions, inputs in self.batches(rows, TOKENS_PER_BATCH[self.device]):
            scores = self._logits(self._embed(inputs)).softmax(1).cpu().numpy()
            found.append(ranked(scores, positions, self.hashtags["hashtag"], top))
        return pl.concat(found).sort("query", maintain_order=True)

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / _HEAD).parent.mkdir()
        save_file(self._head.state_dict(), folder / _HEAD)

    def _attach(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        self._head = torch.nn.Linear(weight.shape[1], weight.shape[0], device=self.device)
        self._head.load_state_dict({"weight": weight, "bias": bias})
        self.network = torch.nn.ModuleDict({"encoder": self._encoder, "head": self._head})

    def _embed(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        """Mean-pooled and of unit length, as the saved folder is when used as an encoder."""
        with mixed_precision(self.device):
            tokens = self._encoder(**inputs).last_hidden_state
        return normalize((tokens.float() * inputs["attention_mask"][..., None]).sum(1))

    def _logits(self, vectors: torch.Tensor) -> torch.Tensor:
        with torch.autocast(self.device, enabled=False):  # bfloat16 would make ties of close ones
            logits: torch.Tensor = _SCALE * self._head(vectors)
        return logits

    def _labels_of(self, examples: NDArray[np.intp]) -> tuple[torch.Tensor, torch.Tensor]:
        labels, is_real = padded([self._labels[example] for example in examples], 0)
        return labels.to(self.device), is_real.to(self.device)
