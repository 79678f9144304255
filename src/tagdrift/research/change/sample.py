"""What a scorer is given: words' usages in the periods' texts, encoded on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.research.periods import (
    Period,
    as_posts,
    lemma_occurrences,
    occurrences,
    written_tokens,
)
from tagdrift.trends.distances import Vectors
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.ranking import (
    EncodedPosts,
    Sample,
    Scores,
    count_usages,
    draw_usages,
    hashtag_sample,
    post_vectors,
    random_keys,
)

# The word's vector; the same with its period's time token; or its text's chance of each period.
ModelOutput = Literal["context", "timed", "dates"]

Encode = Callable[[pl.DataFrame, ModelOutput], NDArray[np.float16]]  # a row for each usage

_SPAN = pl.Schema({"start": pl.Int64, "end": pl.Int64})
_QUOTED = "written", "created_at"  # of the post, or null


@dataclass(frozen=True)
class TextSample(Sample):
    """Its usages also have their `text`, the word's `start` and `end` in it, and `_QUOTED`."""

    periods: Sequence[Period]
    encode: Encode
    _outputs: dict[ModelOutput, NDArray[np.float16]] = field(default_factory=dict, init=False)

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
        random_key = random_keys(usages["text"].to_list(), options.seed)
        usages = as_posts(usages).with_columns(random_key=random_key)
        counts = _counts_of(words, usages)
        return cls(counts, draw_usages(usages, counts, options), options, periods, encode)

    @classmethod
    def of_words(
        cls, periods: Sequence[Period], words: Sequence[str], options: ChangeOptions, encode: Encode
    ) -> Self:
        found = _found_in(periods, words, options.seed)
        counts = _counts_of(words, found)
        return cls(counts, _marked(draw_usages(found, counts, options)), options, periods, encode)

    @classmethod
    def of_hashtags(
        cls, periods: Sequence[Period], weeks: Sequence[EncodedPosts], options: ChangeOptions
    ) -> Self:
        drawn = hashtag_sample(weeks, options)
        starts = np.cumsum([0, *(week.posts.height for week in weeks)])
        places = starts[drawn.usages["week"].to_numpy()] + drawn.usages["row"].to_numpy()
        posts = pl.concat(week.posts["text", *_QUOTED] for week in weeks)[places]
        usages = drawn.usages.with_columns(*posts, start=0, end=0)
        counts = drawn.counts
        return cls(counts, usages, options, periods, lambda rows, _: post_vectors(weeks, rows))

    @property
    def sizes(self) -> tuple[int, int]:
        return (len(self.periods[0]), len(self.periods[1])) if self.periods else super().sizes

    def encoded(self, output: ModelOutput) -> NDArray[np.float16]:
        """Made when a scorer first asks, and shared by all."""
        if output not in self._outputs:
            self._outputs[output] = self.encode(self.usages, output)
        return self._outputs[output]

    def has_encoded(self, output: ModelOutput) -> bool:
        return output in self._outputs

    def vectors(self, word: str, output: ModelOutput = "context") -> Vectors:
        """The first half is of the earlier period."""
        return self.encoded(output)[self.rows[word]].astype(np.float32)


class Scorer:
    def model(self, options: ChangeOptions) -> str:
        """The model that it uses, for the report."""
        return Path(options.model).name

    def prepared(
        self, periods: Sequence[Period], words: Sequence[str], options: ChangeOptions
    ) -> Sequence[Period]:
        """The periods as the words should be looked for in them."""
        return periods

    def __call__(self, sample: TextSample) -> Scores:
        raise NotImplementedError


def sample_usages(
    periods: Sequence[Period], words: Sequence[str], size: int, seed: int = 0
) -> pl.DataFrame:
    """Up to `size` of each word in each period, with the number of its `uses` there."""
    found = _found_in(periods, words, seed).sort("word", "period", "random_key")
    counted = found.with_columns(uses=pl.len().over("word", "period"))
    return _marked(counted.filter(pl.int_range(pl.len()).over("word", "period") < size))


def _found_in(periods: Sequence[Period], words: Sequence[str], seed: int) -> pl.DataFrame:
    """The random order is of texts, so that one text, encoded once, serves many words."""
    frames = [_SPAN.to_frame()]
    # In all periods or in none, or one would have forms that another lacks.
    find = occurrences if any(period.tokens is None for period in periods) else lemma_occurrences
    for number, period in enumerate(periods):
        found = find(period, words)
        texts, rows = period.texts["text"], found["row"]
        random_key = random_keys(texts.to_list(), seed)[rows]
        posts = period.texts["text", *_QUOTED][rows]
        frames.append(found.with_columns(*posts, random_key=random_key, period=number))
    return pl.concat(frames, how="diagonal")


def _counts_of(words: Sequence[str], usages: pl.DataFrame) -> pl.DataFrame:
    listed = pl.DataFrame({"word": words}, {"word": pl.String})
    return listed.join(count_usages(usages), on="word", how="left").fill_null(0)


def _marked(usages: pl.DataFrame) -> pl.DataFrame:
    """Those that were found by their form get their `start` and `end`."""
    tokens_of_texts = written_tokens(usages["text"]).to_list()
    rows = zip(usages["text", "form", "start", "end"].rows(), tokens_of_texts, strict=True)
    spans = [_span(text, tokens, form) if form else span for (text, form, *span), tokens in rows]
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
