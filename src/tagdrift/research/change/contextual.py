"""Contextual vectors: a model's output for one word in one text."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from tagdrift.encoders.options import Pin
from tagdrift.encoders.pinning import model_folder
from tagdrift.encoders.transformer import load_reader
from tagdrift.errors import ModelError
from tagdrift.neural import pretrained
from tagdrift.neural.added_layers.interface import added_layers, context_inputs
from tagdrift.neural.batching import TOKENS_PER_BATCH, batches_by_length, padded, work_through
from tagdrift.neural.devices import Device, resolve_device
from tagdrift.neural.frozen import FrozenModel
from tagdrift.neural.inputs import TextContext, time_ids
from tagdrift.neural.masked_lm import MaskedLM
from tagdrift.progress import progress_bar
from tagdrift.research.change.sample import ModelOutput
from tagdrift.trends.options import Layers

_CONTEXT = 1_000  # characters on each side of a word, past which a text is not even tokenised
_TEXTS_AT_ONCE = 4_096

Ids = tuple[int, ...]


def encode_usages(
    pin: Pin, layers: Layers, device: Device, usages: pl.DataFrame, output: ModelOutput
) -> NDArray[np.float16]:
    """A row of the model's output for each usage."""
    if output != "dates":
        encoder = UsageEncoder(pin, layers, device)
        return encoder.encode(in_one_form(usages), is_timed=output == "timed")
    model = MaskedLM(pin.model, model_folder(pin), pin.max_tokens, resolve_device(device))
    if not model.time_ids:
        raise ModelError(
            f"{pin.model} has no time tokens.",
            "Give --model a folder that `tagdrift adapt` made with time masking.",
        )
    # From a little before the word, so that it is in view however long the text.
    text = pl.col("text").str
    reach = 2 * pin.max_tokens * text.len_chars() // text.len_bytes()  # a token is over two bytes
    texts = usages.select(text.slice((pl.col("start") - reach).clip(lower_bound=0)))["text"]
    return model.dates(texts.to_list()).astype(np.float16)


def commonest_form() -> pl.Expr:
    """Of each usage's `word`, in both periods together."""
    form = pl.col("text").str.slice("start", pl.col("end") - pl.col("start"))
    return form.mode().min().over("word")


def in_one_form(usages: pl.DataFrame) -> pl.DataFrame:
    """So that a shift of number, tense or letter case is not taken for a change of meaning."""
    text, start, form = pl.col("text").str, pl.col("start"), commonest_form()
    rewritten = text.head(start) + form + text.slice("end")
    return usages.with_columns(text=rewritten, end=start + form.str.len_chars())


class TokenWindow(NamedTuple):
    ids: Ids
    context: TextContext


class Target(NamedTuple):
    usage: int
    tokens: slice  # of its window


class UsageEncoder:
    def __init__(self, pin: Pin, layers: Layers, device: Device) -> None:
        self._pin, self._device = pin, resolve_device(device)
        self._layers = (layers,) if isinstance(layers, int) else layers
        folder = model_folder(pin)
        remedy = "Choose a text model with a fast tokenizer."
        with pretrained.loading(pin.model, "an encoder", remedy):
            self._tokenizer = pretrained.load_tokenizer(folder)
            self._compiled = self._tokenizer.backend_tokenizer
            load = partial(load_reader, folder, layers=max(self._layers))
            self._frozen = FrozenModel(pin.model, load, self._device)
        self._limit = pretrained.limit_with_time_token(self._tokenizer, self._model, pin.max_tokens)
        self._compiled.no_padding()
        self._compiled.no_truncation()

    @property
    def _model(self) -> Any:
        return self._frozen.model

    def encode(self, usages: pl.DataFrame, is_timed: bool = False) -> NDArray[np.float16]:
        """The mean of the word's tokens and of the layers, for each `text`, `start` and `end`.

        A model that knows of time reads all as of the later period and of no author, or if timed,
        as of their `period` and `author`.
        """
        times = time_ids(self._tokenizer)
        if is_timed and not (times or added_layers(self._model)):
            raise ModelError(
                f"{self._pin.model} has no time tokens, and no layers for time.",
                "Give --model a folder made by time-masking, temporal-attention or dcwe.",
            )
        targets: dict[TokenWindow, list[Target]] = {}
        known = usages["period", "author"].rows() if is_timed else [()] * usages.height
        for ids, (usage, tokens) in self._windows(usages):
            context = TextContext(*known[usage])
            if times:
                ids = ids[0], times[context.period], *ids[1:]
                tokens = slice(tokens.start + 1, tokens.stop + 1)
            targets.setdefault(TokenWindow(ids, context), []).append(Target(usage, tokens))
        windows = list(targets)
        vectors = np.empty((usages.height, self._model.config.hidden_size), dtype=np.float16)

        def fill(batch: Sequence[TokenWindow]) -> None:
            for window, tokens in zip(batch, self._states(batch), strict=True):
                for target in targets[window]:
                    vectors[target.usage] = tokens[target.tokens].mean(axis=0)

        lengths = [len(window.ids) for window in windows]
        places = batches_by_length(lengths, TOKENS_PER_BATCH[self._device])
        batches = ([windows[place] for place in batch] for batch in places)
        with progress_bar("Encoding", len(windows), "texts") as bar:
            for done in work_through(batches, fill, self._device, self._pin.model):
                bar.update(done)
        return vectors

    def _windows(self, usages: pl.DataFrame) -> Iterator[tuple[Ids, Target]]:
        """A text that is too long is cut around the word."""
        skipped = (pl.col("start") - _CONTEXT).clip(lower_bound=0)
        text = pl.col("text").str.slice(skipped, 3 * _CONTEXT)
        near = usages.select(text, pl.col("start", "end") - skipped).with_row_index("usage")
        for chunk in near.group_by("text", maintain_order=True).all().iter_slices(_TEXTS_AT_ONCE):
            encodings = self._compiled.encode_batch(chunk["text"].to_list())
            for encoding, spans in zip(encodings, chunk.drop("text").rows(), strict=True):
                own = [at for at, sequence in enumerate(encoding.sequence_ids) if sequence == 0]
                ids, (head, tail) = encoding.ids, (own[0], own[-1] + 1) if own else (0, 1)
                ends = np.array([end for _, end in encoding.offsets[head:tail]])
                starts = np.array([start for start, _ in encoding.offsets[head:tail]])
                room = self._limit - (len(ids) - len(ends))
                for usage, start, end in zip(*spans, strict=True):
                    # A span on what the tokenizer drops, such as a space, takes the next token.
                    first = min(int(ends.searchsorted(start, side="right")), len(ends) - 1)
                    size = min(max(int(starts.searchsorted(end)) - first, 1), room)
                    cut = max(0, min(first - (room - size) // 2, len(ends) - room))
                    window = *ids[:head], *ids[head:tail][cut : cut + room], *ids[tail:]
                    place = head + first - cut
                    yield window, Target(usage, slice(place, place + size))

    @torch.inference_mode()
    def _states(self, windows: Sequence[TokenWindow]) -> NDArray[np.float32]:
        rows, contexts = zip(*windows, strict=True)
        ids, mask = padded(rows, self._tokenizer.pad_token_id or 0)
        inputs = {"input_ids": ids.to(self._device), "attention_mask": mask.to(self._device)}

        def states(model: Any) -> NDArray[np.float32]:
            output = model(**inputs, **context_inputs(model, contexts), output_hidden_states=True)
            return _mean_of_layers(output.hidden_states, self._layers)

        return self._frozen.run(states)


def _mean_of_layers(states: Sequence[torch.Tensor], layers: Sequence[int]) -> NDArray[np.float32]:
    """Scaled to the last layer's length, as a T5's inner layers would overflow half precision."""
    chosen = [states[min(layer, len(states) - 1)] for layer in layers]
    mean, last = torch.stack(chosen).mean(dim=0, dtype=torch.float32), states[-1].float()
    scale = last.norm(dim=-1, keepdim=True) / mean.norm(dim=-1, keepdim=True)
    vectors: NDArray[np.float32] = (mean * scale).cpu().numpy()
    return vectors
