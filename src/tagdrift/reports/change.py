"""The report of `change`. It quotes texts, so it is never sent to MLflow."""

from collections.abc import Mapping

import polars as pl

from tagdrift.change.gold import Agreement
from tagdrift.change.portraits import Likeness
from tagdrift.change.sample import Sample
from tagdrift.change.significance import SIGNIFICANT
from tagdrift.reports.pages import render

_PORTRAITS = 12


def leading(ranking: pl.DataFrame) -> list[str]:
    """The highest scores, with those that chance may explain last."""
    scored = ranking.filter(status="scored")
    by_merit = scored.sort(pl.col("p_value") >= SIGNIFICANT, maintain_order=True)
    return by_merit["word"].head(_PORTRAITS).to_list()


def change_page(
    subject: str,
    method: str,
    model: str,
    sample: Sample,
    ranking: pl.DataFrame,
    portraits: Mapping[str, list[Likeness]],
    agreement: Agreement | None,
) -> str:
    return render(
        "change.html",
        subject=subject,
        sign="#" if subject == "hashtags" else "",
        method=method,
        model=model,
        periods=sample.periods,
        options=sample.options,
        rows={row["word"]: row for row in ranking.iter_rows(named=True)},
        portraits=portraits,
        agreement=agreement,
        significant=SIGNIFICANT,
    )
