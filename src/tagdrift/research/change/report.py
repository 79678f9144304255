"""The report of a ranking: typical uses, neighbours and a scatter plot of its leading words."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tagdrift.neural.inputs import EARLIER, LATER
from tagdrift.reports.pages import render
from tagdrift.research.change.gold import Agreement
from tagdrift.research.change.sample import TextSample
from tagdrift.research.periods import content_words, distinct_words, spaced, untagged
from tagdrift.trends.distances import SIGNIFICANT, Vectors, unit

_SUMMARISED = 12

_USES, _NEIGHBOURS = 3, 8
_QUOTED = 110  # characters on each side of the word


@dataclass(frozen=True)
class PeriodSummary:
    """A word in one period."""

    uses: list[tuple[str, str, str]]  # what comes before the word, the word, and what follows
    neighbours: list[str]
    points: list[tuple[float, float]]  # within the unit square


def change_page(
    subject: str,
    method: str,
    model: str,
    sample: TextSample,
    ranking: pl.DataFrame,
    agreement: Agreement | None,
) -> str:
    return render(
        "tagdrift.research",
        "change.html",
        subject=subject,
        sign="#" if subject == "hashtags" else "",
        method=method,
        model=model,
        periods=sample.periods,
        options=sample.options,
        rows={row["word"]: row for row in ranking.iter_rows(named=True)},
        summaries=_summaries(sample, _leading(ranking)),
        agreement=agreement,
        significant=SIGNIFICANT,
    )


def _leading(ranking: pl.DataFrame) -> list[str]:
    """The highest scores, with those that chance may explain last."""
    scored = ranking.filter(status="scored")
    by_merit = scored.sort(pl.col("p_value") >= SIGNIFICANT, maintain_order=True)
    return by_merit["word"].head(_SUMMARISED).to_list()


def _summaries(sample: TextSample, words: list[str]) -> dict[str, list[PeriodSummary]]:
    """Without contextual vectors, a usage is placed by the words of its text."""
    vocabularies = [content_words(period) for period in sample.periods]
    found: dict[str, list[PeriodSummary]] = {}
    for word in words:
        usages = sample.usages[sample.rows[word]]
        usages = usages.with_columns(spaced=spaced(usages["text"]))
        is_encoded = sample.has_encoded("context")
        vectors = unit(sample.vectors(word) if is_encoded else _tf_idf(usages["spaced"]))
        halves = np.split(np.arange(usages.height), 2)
        points, centres = project_to_plane(vectors), [vectors[half].mean(axis=0) for half in halves]
        found[word] = []
        for own, other in ((EARLIER, LATER), (LATER, EARLIER)):
            half, texts = halves[own], len(sample.periods[own])
            # Near its own period's centre, and on the side away from the other's.
            typical = np.argsort(vectors[half] @ (centres[other] - 2 * centres[own]))[:_USES]
            quotes = list(_quotes(usages[half[typical]]))
            neighbours = _neighbours(word, usages[half], vocabularies[own], texts)
            places = [(x, y) for x, y in points[half].tolist()]
            found[word].append(PeriodSummary(quotes, neighbours, places))
    return found


def _tf_idf(texts: pl.Series) -> Vectors:
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer=str.split, dtype=np.float32)
    return np.asarray(vectorizer.fit_transform(texts).toarray())


def _neighbours(word: str, usages: pl.DataFrame, vocabulary: pl.DataFrame, texts: int) -> list[str]:
    """The words that share its texts most above their usual rate."""
    beside = usages.select(word=distinct_words(pl.col("spaced"))).explode("word")
    own = untagged(word).lower().split()
    together, usual = pl.col("len") / usages.height, pl.col("texts") / texts
    counted = beside.group_by("word").len().join(vocabulary, on="word")
    found = counted.filter(pl.col("len") > 1, together > usual, ~pl.col("word").is_in(own))
    excess = together * (together / usual).log()
    return found.sort(-excess, "word")["word"].head(_NEIGHBOURS).to_list()


def _quotes(usages: pl.DataFrame) -> Iterator[tuple[str, str, str]]:
    for text, start, end in usages["text", "start", "end"].rows():
        first = max(0, start - _QUOTED)
        last = max(end + _QUOTED, first + 2 * _QUOTED)
        before, after = "…" * (first > 0), "…" * (last < len(text))
        yield before + text[first:start], text[start:end], text[end:last] + after


def project_to_plane(vectors: Vectors) -> Vectors:
    """The first two principal components. They ignore the periods, so a gap in them is real."""
    centred = vectors - vectors.mean(axis=0)
    variances, axes = np.linalg.eigh(centred @ centred.T)
    points = axes[:, :-3:-1] * np.sqrt(variances[:-3:-1].clip(min=0))
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    return 0.5 + points / (2 * np.abs(points).max() or 1)  # type: ignore[no-any-return]
