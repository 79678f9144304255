"""What a change looks like: typical uses, neighbours and a cloud, before and after."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tagdrift.neural.provenance import EARLIER, LATER
from tagdrift.trends.geometry import plane, unit
from tagdrift.trends.periods import distinct_words, spaced
from tagdrift.trends.sample import Sample, Vectors
from tagdrift.trends.vocabulary import content_words, untagged

_USES, _NEIGHBOURS = 3, 8
_QUOTED = 110  # characters on each side of the word


@dataclass(frozen=True)
class Likeness:
    """A word in one period."""

    uses: list[tuple[str, str, str]]  # what comes before the word, the word, and what follows
    neighbours: list[str]
    points: list[tuple[float, float]]  # within the unit square


def portraits(sample: Sample, words: list[str]) -> dict[str, list[Likeness]]:
    """Without contextual vectors, a usage is placed by the words of its text."""
    vocabularies = [content_words(period) for period in sample.periods]
    found: dict[str, list[Likeness]] = {}
    for word in words:
        usages = sample.usages[sample.rows[word]]
        usages = usages.with_columns(spaced=spaced(usages["text"]))
        vectors = unit(
            sample.vectors(word) if sample.has_read("context") else _bags(usages["spaced"])
        )
        halves = np.split(np.arange(usages.height), 2)
        points, centres = plane(vectors), [vectors[half].mean(axis=0) for half in halves]
        found[word] = []
        for own, other in ((EARLIER, LATER), (LATER, EARLIER)):
            half = halves[own]
            # Near its own period's centre, and on the side away from the other's.
            typical = np.argsort(vectors[half] @ (centres[other] - 2 * centres[own]))[:_USES]
            company = _neighbours(word, usages[half], vocabularies[own], len(sample.periods[own]))
            places = [(x, y) for x, y in points[half].tolist()]
            found[word].append(Likeness(list(_quotes(usages[half[typical]])), company, places))
    return found


def _bags(texts: pl.Series) -> Vectors:
    from sklearn.feature_extraction.text import TfidfVectorizer

    bags: Vectors = (
        TfidfVectorizer(analyzer=str.split, dtype=np.float32).fit_transform(texts).toarray()
    )
    return bags


def _neighbours(word: str, usages: pl.DataFrame, vocabulary: pl.DataFrame, texts: int) -> list[str]:
    """The words that share its texts most above their usual rate."""
    beside = usages.select(word=distinct_words(pl.col("spaced"))).explode("word")
    own = untagged(word).lower().split()
    together, usual = pl.col("len") / usages.height, pl.col("texts") / texts
    return (
        beside.group_by("word")
        .len()
        .join(vocabulary, on="word")
        .filter(pl.col("len") > 1, together > usual, ~pl.col("word").is_in(own))
        .sort(-together * (together / usual).log(), "word")["word"]
        .head(_NEIGHBOURS)
        .to_list()
    )


def _quotes(usages: pl.DataFrame) -> Iterator[tuple[str, str, str]]:
    for text, start, end in usages["text", "start", "end"].rows():
        first = max(0, start - _QUOTED)
        last = max(end + _QUOTED, first + 2 * _QUOTED)
        before, after = "…" * (first > 0), "…" * (last < len(text))
        yield before + text[first:start], text[start:end], text[end:last] + after
