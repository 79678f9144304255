"""The reports of `change`, as pages."""

from collections.abc import Mapping, Sequence

import polars as pl
from matplotlib import colormaps
from matplotlib.colors import to_hex

from tagdrift.research.change.bernoulli.timeline import Timeline
from tagdrift.research.change.examples import Likeness
from tagdrift.research.change.gold import Agreement
from tagdrift.research.pages import render
from tagdrift.trends.sample import Sample
from tagdrift.trends.significance import SIGNIFICANT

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


def timeline_page(periods: Sequence[str], timelines: Sequence[Timeline]) -> str:
    shares = (number / (len(periods) - 1) for number in range(len(periods)))
    colours = [to_hex(colormaps["plasma"](0.85 * share)) for share in shares]
    return render("timeline.html", periods=periods, colours=colours, timelines=timelines)
