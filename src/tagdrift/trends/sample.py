"""The usages that stand for each word: bounded, seeded, and equally many of each period."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.neural.provenance import EARLIER, LATER
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.periods import Period, lots, written_tokens
from tagdrift.trends.popularity import authors_behind
from tagdrift.trends.vocabulary import lemma_occurrences, occurrences

Vectors = NDArray[np.float32]
# The word's vector; the same with its period's time token; or its text's chance of each period.
Reading = Literal["context", "timed", "dates"]
Encode = Callable[[pl.DataFrame, Reading], NDArray[np.float16]]  # a row for each usage

_SPAN = pl.Schema({"start": pl.Int64, "end": pl.Int64})


@dataclass(frozen=True)
class Sample:
    periods: Sequence[Period]
    counts: pl.DataFrame  # each `word`'s `earlier` and `later` usages, and their `authors`
    usages: pl.DataFrame  # `word`, `period`, `text`, `start` and `end`, ordered by the first two
    options: ChangeOptions
    encode: Encode
    _read: dict[Reading, NDArray[np.float16]] = field(default_factory=dict, init=False)

    @classmethod
    def of_usages(
        cls,
        periods: Sequence[Period],
        words: Sequence[str],
        usages: pl.DataFrame,
        options: ChangeOptions,
        encode: Encode,
    ) -> Self:
        """From usages that are marked already."""
        usages = usages.with_columns(lot=lots(usages["text"].to_list(), options.seed))
        counts = _counts_of(words, usages)
        return cls(periods, counts, draw(usages, counts, options), options, encode)

    @classmethod
    def of_words(
        cls, periods: Sequence[Period], words: Sequence[str], options: ChangeOptions, encode: Encode
    ) -> Self:
        found = _found_in(periods, words, options.seed)
        counts = _counts_of(words, found)
        return cls(periods, counts, _marked(draw(found, counts, options)), options, encode)

    @cached_property
    def rows(self) -> dict[str, slice]:
        """Where the usages of each word that has enough are."""
        sizes = self.usages.group_by("word", maintain_order=True).len()
        ends = sizes["len"].cum_sum()
        return {
            word: slice(end - n, end) for (word, n), end in zip(sizes.rows(), ends, strict=True)
        }

    def read(self, reading: Reading) -> NDArray[np.float16]:
        """Made when a scorer first asks, and shared by all."""
        if reading not in self._read:
            self._read[reading] = self.encode(self.usages, reading)
        return self._read[reading]

    def has_read(self, reading: Reading) -> bool:
        return reading in self._read

    def vectors(self, word: str, reading: Reading = "context") -> Vectors:
        """The first half is of the earlier period."""
        return self.read(reading)[self.rows[word]].astype(np.float32)


def some_usages(
    periods: Sequence[Period], words: Sequence[str], size: int, seed: int = 0
) -> pl.DataFrame:
    """Up to `size` of each word in each period, with the number of its `uses` there."""
    found = _found_in(periods, words, seed).sort("word", "period", "lot")
    counted = found.with_columns(uses=pl.len().over("word", "period"))
    return _marked(counted.filter(pl.int_range(pl.len()).over("word", "period") < size))


def _found_in(periods: Sequence[Period], words: Sequence[str], seed: int) -> pl.DataFrame:
    """Texts draw lots and words do not, so that one text, encoded once, serves many words."""
    frames = [_SPAN.to_frame()]
    # In all periods or in none, or one would have forms that another lacks.
    find = occurrences if any(each.tokens is None for each in periods) else lemma_occurrences
    for number, period in enumerate(periods):
        found = find(period, words)
        texts, rows = period.texts["text"], found["row"]
        lot = lots(texts.to_list(), seed)[rows]
        frames.append(found.with_columns(text=texts[rows], lot=lot, period=number))
    return pl.concat(frames, how="diagonal")


def count(usages: pl.DataFrame) -> pl.DataFrame:
    period = pl.col("period")
    return usages.group_by("word").agg(
        earlier=(period == EARLIER).sum(), later=(period == LATER).sum(), authors=authors_behind()
    )


def _counts_of(words: Sequence[str], usages: pl.DataFrame) -> pl.DataFrame:
    listed = pl.DataFrame({"word": words}, {"word": pl.String})
    return listed.join(count(usages), on="word", how="left").fill_null(0)


def draw(usages: pl.DataFrame, counts: pl.DataFrame, options: ChangeOptions) -> pl.DataFrame:
    size = pl.min_horizontal("earlier", "later", options.usages)
    sizes = counts.select("word", size=size).filter(pl.col("size") >= options.fewest_usages)
    ordered = usages.join(sizes, on="word", maintain_order="left").sort(
        "word", "period", "lot", maintain_order=True
    )
    is_drawn = pl.int_range(pl.len()).over("word", "period") < pl.col("size")
    return ordered.filter(is_drawn).drop("size")


def _marked(usages: pl.DataFrame) -> pl.DataFrame:
    """Those that were found by their form get their `start` and `end`."""
    rows = usages["text", "form", "start", "end"].rows()
    spans = [
        _span(text, tokens, form) if form else span
        for (text, form, *span), tokens in zip(
            rows, written_tokens(usages["text"]).to_list(), strict=True
        )
    ]
    return usages.with_columns(pl.DataFrame(spans, _SPAN, orient="row"))


def _span(text: str, tokens: list[str], form: str) -> tuple[int, int]:
    """Of the form's first occurrence."""
    lowered = f" {' '.join(tokens)} ".lower()
    first = lowered.count(" ", 0, lowered.find(form))
    starts, end = [], 0
    for token in tokens[: first + len(form.split())]:
        starts.append(text.index(token, end))
        end = starts[-1] + len(token)
    return starts[first], end
