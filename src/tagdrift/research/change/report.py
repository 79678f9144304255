"""The report of a ranking: typical uses, neighbours and a scatter plot of its leading words."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tagdrift.neural.inputs import EARLIER, LATER
from tagdrift.reports.files import HtmlReport
from tagdrift.reports.pages import render
from tagdrift.reports.quotes import Quote, quotes_of
from tagdrift.research.change.evidence import companions, quoted, quotes_table
from tagdrift.research.change.figures import project_to_plane, usages_figure
from tagdrift.research.change.gold import Agreement
from tagdrift.research.change.sample import TextSample
from tagdrift.research.periods import content_words, spaced
from tagdrift.trends.distances import SIGNIFICANT, Vectors, unit

_SUMMARISED = 12


@dataclass(frozen=True)
class PeriodSummary:
    """A word in one period."""

    uses: list[Quote]
    neighbours: list[str]
    points: Vectors


def change_report(
    subject: str,
    sign: str,
    method: str,
    model: str,
    sample: TextSample,
    ranking: pl.DataFrame,
    agreement: Agreement | None,
) -> HtmlReport:
    names = [period.name for period in sample.periods]
    summaries = _summaries(sample, _leading(ranking), sign)
    figures = {
        f"usages-{number}": usages_figure(sign + word, names, [half.points for half in halves])
        for number, (word, halves) in enumerate(summaries.items(), start=1)
    }
    page = render(
        "tagdrift.research",
        "change.html",
        subject=subject,
        sign=sign,
        method=method,
        model=model,
        periods=sample.periods,
        options=sample.options,
        rows={row["word"]: row for row in ranking.iter_rows(named=True)},
        summaries=summaries,
        figures=figures,
        agreement=agreement,
        significant=SIGNIFICANT,
    )
    quotes = [
        (word, name, quote)
        for word, halves in summaries.items()
        for name, half in zip(names, halves, strict=True)
        for quote in half.uses
    ]
    table = ranking.drop("authors").rename({"word": subject.removesuffix("s")})
    return HtmlReport(page, {"ranking": table, "quotes": quotes_table(quotes)}, figures)


def _leading(ranking: pl.DataFrame) -> list[str]:
    """The highest scores, with those that chance may explain last."""
    scored = ranking.filter(status="scored")
    by_merit = scored.sort(pl.col("p_value") >= SIGNIFICANT, maintain_order=True)
    return by_merit["word"].head(_SUMMARISED).to_list()


def _summaries(sample: TextSample, words: list[str], sign: str) -> dict[str, list[PeriodSummary]]:
    """Without contextual vectors, a usage is placed by the words of its text."""
    vocabularies = [content_words(period) for period in sample.periods]
    found: dict[str, list[PeriodSummary]] = {}
    for word in words:
        usages = sample.usages[sample.rows[word]]
        is_encoded = sample.has_encoded("context")
        vectors = unit(sample.vectors(word) if is_encoded else _tf_idf(spaced(usages["text"])))
        halves = np.split(np.arange(usages.height), 2)
        points, centres = project_to_plane(vectors), [vectors[half].mean(axis=0) for half in halves]
        found[word] = []
        for own, other in ((EARLIER, LATER), (LATER, EARLIER)):
            half, texts = halves[own], len(sample.periods[own])
            # Near its own period's centre, and on the side away from the other's.
            typical = np.argsort(vectors[half] @ (centres[other] - 2 * centres[own]))
            ranked = usages[half[typical]]
            quotes = quotes_of(ranked, sign + word) if sign else quoted(ranked)
            neighbours = companions(word, usages[half], vocabularies[own], texts)
            found[word].append(PeriodSummary(quotes, neighbours, points[half]))
    return found


def _tf_idf(texts: pl.Series) -> Vectors:
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer=str.split, dtype=np.float32)
    return np.asarray(vectorizer.fit_transform(texts).toarray())
