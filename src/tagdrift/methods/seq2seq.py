"""A model that writes hashtags, and so can propose one that no training post had.

It learns to write one hashtag of a post at a time. A beam search then ranks whole hashtags.
"""

from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import torch
import transformers
from numpy.typing import NDArray

from tagdrift.methods.interface import PREDICTIONS, Queries, as_predictions, for_every_query
from tagdrift.methods.network import Network
from tagdrift.neural.batching import padded
from tagdrift.neural.beam_search import beam_search
from tagdrift.neural.devices import mixed_precision
from tagdrift.posts.hashtags import find_hashtags, hashtag_key
from tagdrift.progress import progress_bar

_LONGEST_HASHTAG = 16  # in tokens
_SPARE_BEAMS = 2  # several may spell the same hashtag
_TOKENS_PER_BATCH = {"cpu": 1_024, "cuda": 16_384}
_IGNORED = -100


class Seq2Seq(Network):
    auto_class = transformers.AutoModelForSeq2SeqLM

    def __init__(self, folder: Path, max_tokens: int, device: Literal["cpu", "cuda"]) -> None:
        super().__init__(folder, max_tokens, device)
        self.network = self.model
        # Only its tokens are used, and a published model's other settings may not be saveable.
        names = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
        tokens = {name: getattr(self.model.generation_config, name) for name in names}
        self.model.generation_config = transformers.GenerationConfig(**tokens)

    def prepare(self, posts: pl.DataFrame) -> None:
        super().prepare(posts)
        # As most often spelled: capitals show the tokenizer where words begin.
        spellings = self.hashtags["spelling"].to_list()
        targets = self.tokenizer(spellings, truncation=True, max_length=_LONGEST_HASHTAG)
        target_of = dict(zip(self.hashtags["hashtag"], targets["input_ids"], strict=True))
        pairs = posts.select("hashtags").with_row_index().explode("hashtags")
        self._examples = [(self._rows[post], target_of[key]) for post, key in pairs.iter_rows()]
        self.lengths = [len(row) for row, _ in self._examples]

    def loss(self, examples: NDArray[np.intp]) -> torch.Tensor:
        rows, targets = zip(*(self._examples[example] for example in examples), strict=True)
        labels = padded(targets, _IGNORED)[0].to(self.device)
        loss: torch.Tensor = self.model(**self.inputs(rows), labels=labels, use_cache=False).loss
        return loss

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        rows, written = self.tokenize(queries.posts["text"]), [PREDICTIONS.to_frame()]
        with progress_bar("writing hashtags", len(rows), "posts") as bar:
            for positions, inputs in self.batches(rows, _TOKENS_PER_BATCH[self.device]):
                written.append(self._write(positions, inputs, top + _SPARE_BEAMS))
                bar.update(len(positions))
        # Where the beams hold too few distinct hashtags, the most used ones come last.
        common = self.hashtags.sort("posts", "hashtag", descending=[True, False]).head(top)
        spare = for_every_query(common.select("hashtag", score=0.0), len(rows))
        return (
            pl.concat([*written, spare])
            .group_by("query", "hashtag", maintain_order=True)
            .sum()
            .sort("query", "score", descending=[False, True], maintain_order=True)
            .group_by("query", maintain_order=True)
            .head(top)
        )

    def _write(
        self, positions: NDArray[np.intp], inputs: dict[str, torch.Tensor], beams: int
    ) -> pl.DataFrame:
        with mixed_precision(self.device):
            found = beam_search(self.model, inputs, beams, _LONGEST_HASHTAG)
        written = [beam for of_query in found for beam in of_query]
        texts = (
            self.tokenizer.decode(list(beam.tokens), skip_special_tokens=True) for beam in written
        )
        keys = ["#" + hashtag_key("".join(text.split())) for text in texts]
        scores = np.exp([beam.log_probability for beam in written])
        rows = as_predictions(positions.repeat([len(of_query) for of_query in found]), keys, scores)
        return rows.with_columns(hashtag=find_hashtags(pl.col("hashtag")).list.first()).drop_nulls()
