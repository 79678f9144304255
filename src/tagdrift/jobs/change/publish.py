"""From a sample to a ranking and a report, kept where an erasure finds them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

import polars as pl

from tagdrift.change.gold import Agreement, agreement
from tagdrift.change.options import Method, Subject
from tagdrift.change.portraits import portraits
from tagdrift.change.ranking import may_leave, rank
from tagdrift.change.sample import Sample
from tagdrift.change.scorers import SCORERS
from tagdrift.change.scorers.interface import Contextual
from tagdrift.change.significance import SIGNIFICANT
from tagdrift.digests import digest
from tagdrift.reports.change import change_page, leading
from tagdrift.stages import Stage
from tagdrift.storage.changes import Changed, change_shelf, changed_name
from tagdrift.storage.models import inputs_of
from tagdrift.storage.shelf import Shelf
from tagdrift.storage.survey import Survey
from tagdrift.weeks import Week, span


@dataclass(frozen=True)
class Outcome:
    ranking: pl.DataFrame
    agreement: Agreement | None
    report: Path
    changed: Changed


@dataclass(frozen=True)
class Analysis:
    survey: Survey
    subject: Subject
    names: list[str]  # of the periods, or of the file of usages
    weeks: list[Week]
    method: Method
    started: float = field(default_factory=perf_counter)

    @property
    def shelf(self) -> Shelf:
        return change_shelf(self.survey.workspace, self.subject, self.names)

    def is_current(self) -> bool:
        """Whether its weeks still hold the posts that were read."""
        now = Survey(self.survey.workspace)
        is_stale = any(now.is_stale(week, Stage.FILTER) for week in self.weeks)
        return inputs_of(now, self.weeks) == inputs_of(self.survey, self.weeks) and not is_stale

    def publish(self, sample: Sample, model: str, gold: pl.DataFrame | None = None) -> Outcome:
        scorer = SCORERS[self.method]
        ranking, by_vectors = rank(sample, scorer), isinstance(scorer, Contextual)
        judged = None if gold is None else agreement(ranking, gold)
        model = Path(model).name if by_vectors else "word2vec"
        title = f"{self.subject}, {' to '.join(self.names)}, {self.method}, {model}"
        shown = portraits(sample, leading(ranking), by_vectors)
        page = change_page(self.subject, self.method, model, sample, ranking, shown, judged)
        options = sample.options.model_dump() | {"method": self.method, "model": model}
        parameters = options | {"subject": self.subject, "periods": " to ".join(self.names)}
        parameters |= {"weeks": span(self.weeks)} if self.weeks else {}
        with self.shelf.writing() as writer:
            writer.earlier_seconds = perf_counter() - self.started
            changed = Changed(
                fingerprint=digest(title),
                weeks=self.weeks,
                files={
                    "report": writer.add("report.html", lambda file: file.write(page.encode())),
                    "ranking": writer.add("ranking.jsonl", may_leave(ranking).write_ndjson),
                },
                title=title,
                parameters={name: str(value) for name, value in parameters.items()},
                metrics=dict(_metrics(ranking, judged)),
            )
            writer.publish(
                changed_name(changed.fingerprint),
                changed,
                lambda: changed.fingerprint if self.is_current() else None,
            )
        return Outcome(ranking, judged, self.shelf.path(changed, "report"), changed)


def _metrics(ranking: pl.DataFrame, judged: Agreement | None) -> Iterator[tuple[str, float]]:
    yield from ranking["status"].value_counts().iter_rows()
    yield "significant", (ranking["p_value"] < SIGNIFICANT).sum()
    if judged and judged.rho:
        yield from zip(("rho", "rho_low", "rho_high"), judged.rho, strict=True)
    if judged and judged.accuracy is not None:
        yield "accuracy", judged.accuracy
