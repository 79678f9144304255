"""A masked language model that predicts only where it is asked to."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForMaskedLM

from tagdrift.neural import pretrained
from tagdrift.neural.added_layers.interface import added_layers, context_inputs, require_plain
from tagdrift.neural.batching import TOKENS_PER_BATCH, batches_by_length, padded
from tagdrift.neural.inputs import TIME_TOKENS, UNDATED, Contexts, TextContext, time_ids

NO_LABEL = -100


class Cloze(NamedTuple):
    """A text with gaps."""

    ids: list[int]
    labels: list[int]  # the true token at each gap, and `NO_LABEL` elsewhere
    context: TextContext = TextContext()


class MaskedLM:
    def __init__(
        self, name: str, folder: Path, max_tokens: int, device: Literal["cpu", "cuda"]
    ) -> None:
        self.name, self.device = name, device
        remedy = "Name one that has a masked-LM head, such as distilbert/distilbert-base-uncased."
        with pretrained.loading(name, "a masked language model", remedy):
            self.tokenizer = pretrained.load_tokenizer(folder)
            self.model = pretrained.load_model(folder, torch.float32, AutoModelForMaskedLM)
            if self.tokenizer.mask_token_id is None or self.model.config.is_encoder_decoder:
                raise ValueError("it does not fill gaps")
            self.model.to(device)
        self._limit = pretrained.limit_with_time_token(self.tokenizer, self.model, max_tokens)
        self.time_ids = time_ids(self.tokenizer)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        return pretrained.token_ids(self.tokenizer, texts, self._limit)

    def add_time_tokens(self) -> None:
        if self.time_ids:
            return
        require_plain(self.model, self.name)
        self.tokenizer.add_tokens(list(TIME_TOKENS), special_tokens=True)
        if len(self.tokenizer) > self.model.config.vocab_size:
            self.model.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)
        self.time_ids = time_ids(self.tokenizer)
        # Like any word, and unlike each other: a short training could not pull them apart.
        words = self.model.get_input_embeddings().weight.data
        words[self.time_ids] = words.mean(0) + words.std(0) * torch.randn_like(words[self.time_ids])

    def logits(self, clozes: Sequence[Cloze]) -> tuple[torch.Tensor, torch.Tensor]:
        """At each gap, and its label. The head is a third of a small model, so it sees no more."""
        ids, mask, contexts = self._inputs(clozes)
        labels = padded([cloze.labels for cloze in clozes], NO_LABEL)[0].to(self.device)
        is_gap = labels != NO_LABEL

        def keep_gaps(_module: object, _inputs: object, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state[is_gap][None]

        with self.model.base_model.register_forward_hook(keep_gaps):
            output = self.model(ids, attention_mask=mask, **context_inputs(self.model, contexts))
        return output.logits[0].float(), labels[is_gap]

    def training_loss(self, clozes: Sequence[Cloze]) -> torch.Tensor:
        loss = torch.nn.functional.cross_entropy(*self.logits(clozes))
        layers = added_layers(self.model)
        return loss + layers.penalty(self.model, *self._inputs(clozes)) if layers else loss

    @torch.no_grad()
    def losses(self, clozes: Sequence[Cloze]) -> NDArray[np.float64]:
        """For each text, the sum of its gaps' cross-entropies, and their number."""
        found = np.zeros((len(clozes), 2))
        found[:, 1] = [len(cloze.labels) - cloze.labels.count(NO_LABEL) for cloze in clozes]
        for batch in self._batches(clozes):
            asked = self.logits([clozes[place] for place in batch])
            losses = torch.nn.functional.cross_entropy(*asked, reduction="none").cpu().numpy()
            np.add.at(found[:, 0], batch.repeat(found[batch, 1].astype(int)), losses)
        return found

    @torch.no_grad()
    def dates(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Each text's chance of being from each period, with its time token masked."""
        gap = Cloze([self.tokenizer.mask_token_id], self.time_ids[:1])
        clozes = [timed(Cloze(row, [NO_LABEL] * len(row)), gap) for row in self.tokenize(texts)]
        chances = np.empty((len(texts), len(self.time_ids)), dtype=np.float32)
        for batch in self._batches(clozes):
            logits, _ = self.logits([clozes[place] for place in batch])
            chances[batch] = logits[:, self.time_ids].softmax(1).cpu().numpy()
        return chances

    def save(self, folder: Path) -> None:
        pretrained.save_model(self.model, folder)
        self.tokenizer.save_pretrained(folder)
        if self.time_ids:  # as an encoder, here or in sentence-transformers, it reads as of later
            prompts = {token.strip("<>"): token for token in TIME_TOKENS}
            pinned = {"prompts": prompts, "default_prompt_name": "later"}
            (folder / "config_sentence_transformers.json").write_text(json.dumps(pinned))

    def _inputs(self, clozes: Sequence[Cloze]) -> tuple[torch.Tensor, torch.Tensor, Contexts]:
        ids, mask = padded([cloze.ids for cloze in clozes], self.tokenizer.pad_token_id or 0)
        return ids.to(self.device), mask.to(self.device), [cloze.context for cloze in clozes]

    def _batches(self, clozes: Sequence[Cloze]) -> list[NDArray[np.intp]]:
        lengths = [len(cloze.ids) for cloze in clozes]
        return list(batches_by_length(lengths, TOKENS_PER_BATCH[self.device]))


def timed(text: Cloze, time: Cloze) -> Cloze:
    """Where the time token is a gap, the model's other layers must not give it away."""
    ids, labels = ([row[0], *slot, *row[1:]] for row, slot in zip(text[:2], time[:2], strict=True))
    period = text.context.period if time.labels == [NO_LABEL] else UNDATED
    return Cloze(ids, labels, text.context._replace(period=period))
