"""One analysis of change: its ranking and its report, stored where an erasure finds them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Literal

import polars as pl

from tagdrift.digests import digest
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import weeks_behind
from tagdrift.pipeline.written import hashtag_sign
from tagdrift.reports.files import PAGE, HtmlReport
from tagdrift.research.change.gold import Agreement, agreement
from tagdrift.research.change.methods import SCORERS
from tagdrift.research.change.report import change_report
from tagdrift.research.change.sample import TextSample
from tagdrift.research.origins import Origin, has_same_posts, weeks_of
from tagdrift.storage.store import ArtifactStore
from tagdrift.tracking.reports import Changed, change_store, changed_name
from tagdrift.trends.distances import SIGNIFICANT
from tagdrift.trends.options import (
    ChangeOptions,
    Method,
    Subject,
)
from tagdrift.trends.ranking import rank, shareable
from tagdrift.weeks import Week, spans


@dataclass(frozen=True)
class ChangeResult:
    ranking: pl.DataFrame
    agreement: Agreement | None
    report: HtmlReport
    page: Path  # where it is stored
    changed: Changed


@dataclass(frozen=True)
class Analysis:
    state: WorkspaceState
    subject: Subject | Literal["timeline"]
    origins: list[Origin]  # the periods, or one file of usages
    method: Method
    started: float = field(default_factory=perf_counter)

    @property
    def store(self) -> ArtifactStore:
        return change_store(self.state.workspace, self.subject, [o.key for o in self.origins])

    @property
    def weeks(self) -> list[Week]:
        """With those of the model, so that what it made goes when an erasure takes it."""
        workspace = self.state.workspace
        model = workspace.settings.change.model if self.subject == "words" else ""
        return sorted({*weeks_of(self.origins), *weeks_behind(workspace, model)})

    def is_current(self) -> bool:
        return has_same_posts(self.state, weeks_of(self.origins))

    def publish(self, sample: TextSample, gold: pl.DataFrame | None = None) -> ChangeResult:
        scorer = SCORERS[self.method]
        ranking, model = rank(sample, scorer), scorer.model(sample.options)
        judged = None if gold is None else agreement(ranking, gold)
        sign = hashtag_sign(self.state) if self.subject == "hashtags" else ""
        report = change_report(self.subject, sign, self.method, model, sample, ranking, judged)
        changed = self.save(
            report,
            ranking,
            sample.options.model_copy(update={"model": model}),
            dict(_metrics(ranking, judged)),
            [] if gold is None else gold.rows(),
        )
        return ChangeResult(ranking, judged, report, self.store.path(changed, PAGE), changed)

    def save(
        self,
        report: HtmlReport,
        table: pl.DataFrame,
        options: ChangeOptions,
        metrics: dict[str, float],
        judgements: Sequence[object] = (),
    ) -> Changed:
        """`table` has a row for each `word`, with its `authors`."""
        ends = dict.fromkeys(origin.name for origin in (self.origins[0], self.origins[-1]))
        periods, asked = " to ".join(ends), options.model_dump() | {"method": self.method}
        fingerprint = digest(self.store.folder.name, asked, sorted(table["word"]), list(judgements))
        parameters = asked | {"subject": self.subject, "periods": periods}
        parameters["parser"] = Path(options.parser).name
        parameters |= {"weeks": spans(self.weeks)} if self.weeks else {}
        with self.store.writing() as writer:
            writer.earlier_seconds = perf_counter() - self.started
            ranking = writer.add("ranking.jsonl", shareable(table).write_ndjson)
            changed = Changed(
                fingerprint=fingerprint,
                weeks=self.weeks,
                files=report.add_to(writer) | {"ranking": ranking},
                title=f"{self.subject}, {periods}, {self.method} ({fingerprint[:6]})",
                parameters={name: str(value) for name, value in parameters.items()},
                metrics=metrics,
            )
            name = changed_name(fingerprint)
            writer.publish(name, changed, lambda: fingerprint if self.is_current() else None)
        return changed


def _metrics(ranking: pl.DataFrame, judged: Agreement | None) -> Iterator[tuple[str, float]]:
    yield from ranking["status"].value_counts().iter_rows()
    yield "significant", ranking.filter(pl.col("p_value") < SIGNIFICANT).height
    if judged and judged.rho:
        yield from zip(("rho", "rho_low", "rho_high"), judged.rho, strict=True)
    if judged and judged.accuracy is not None:
        yield "accuracy", judged.accuracy
