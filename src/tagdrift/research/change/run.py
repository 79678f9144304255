"""Ranking words or hashtags by how much they changed, stored where an erasure finds it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter
from typing import Literal, cast, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.digests import digest
from tagdrift.encoders.options import Pin
from tagdrift.encoders.pinning import model_folder, training_periods
from tagdrift.errors import SourceError, UsageError
from tagdrift.pipeline.history import encoded_posts
from tagdrift.pipeline.pins import pin_transformer
from tagdrift.pipeline.plan import require_current
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import weeks_behind
from tagdrift.pipeline.written import written_posts
from tagdrift.reports.files import PAGE, HtmlReport
from tagdrift.research.change.gold import Agreement, agreement
from tagdrift.research.change.methods import SCORERS
from tagdrift.research.change.report import change_report
from tagdrift.research.change.sample import Encode, ModelOutput, TextSample
from tagdrift.research.corpora import read_gold, read_usages
from tagdrift.research.origins import Origin, has_same_posts, origins_of, period_of, weeks_of
from tagdrift.research.periods import Period, newcomers, shared_words
from tagdrift.research.terms import distinct_terms
from tagdrift.storage.store import ArtifactStore, retry_on_swap
from tagdrift.storage.tables import stored_array
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.reports import Changed, change_store, changed_name
from tagdrift.trends.distances import SIGNIFICANT
from tagdrift.trends.options import (
    FOR_CHOSEN,
    FOR_FREQUENT,
    MOST_WORDS,
    ChangeOptions,
    Method,
    Subject,
    VectorMethod,
)
from tagdrift.trends.ranking import rank, shareable
from tagdrift.weeks import Week, parse_weeks, span, spans

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WordsRequest:
    """Either `periods` or `usages`."""

    periods: tuple[str, str] | None = None
    usages: Path | None = None
    words: Sequence[str] = ()
    gold: Path | None = None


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
        report = change_report(self.subject, self.method, model, sample, ranking, judged)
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


@retry_on_swap
def change_words(workspace: Workspace, request: WordsRequest) -> ChangeResult:
    options, encoding = workspace.settings.change, workspace.settings.read.encoding
    gold = read_gold(request.gold, encoding) if request.gold else None
    is_chosen = request.words or request.usages or request.gold
    method = options.method or (FOR_CHOSEN if is_chosen else FOR_FREQUENT)
    state = WorkspaceState(workspace)
    if request.usages:
        analysis = Analysis(state, "words", [Origin.of(state, request.usages)], method)
        sample = marked_sample(workspace, request.usages, request.words, stored_encoder(analysis))
    else:
        assert request.periods
        analysis = Analysis(state, "words", origins_of(state, *request.periods), method)
        words = distinct_terms(request.words or ([] if gold is None else gold["word"]))
        periods = [origin.read(state, words) for origin in analysis.origins]
        words = _bounded(words or _frequent(periods, options))
        prepared = SCORERS[method].prepared(periods, words, options)
        sample = TextSample.of_words(prepared, words, options, stored_encoder(analysis))
    return analysis.publish(sample, gold)


@retry_on_swap
def change_hashtags(
    workspace: Workspace, earlier: str, later: str, method: str | None = None
) -> ChangeResult:
    """By the vectors that are stored for their posts."""
    if method not in (None, *get_args(VectorMethod)):
        remedy = f"Leave it out, or take one of {', '.join(get_args(VectorMethod))}."
        raise UsageError(f"`{method}` is not a method for hashtags.", remedy)
    state, settings = WorkspaceState(workspace), workspace.settings
    origins = origins_of(state, span(parse_weeks(earlier)), span(parse_weeks(later)))
    for stage in (ENCODE, INDEX):
        require_current(state, weeks_of(origins), stage)
    encoded = encoded_posts(state, [origin.weeks for origin in origins])
    weeks = [
        replace(posts, posts=written_posts(state, week))
        for posts, week in zip(encoded, weeks_of(origins), strict=True)
    ]
    periods = [
        period_of(origin.name, [week.posts for week in weeks if week.period == number])
        for number, origin in enumerate(origins)
    ]
    analysis = Analysis(state, "hashtags", origins, cast(VectorMethod, method or FOR_FREQUENT))
    options = settings.change.model_copy(update={"model": settings.encoder.model})
    return analysis.publish(TextSample.of_hashtags(periods, weeks, options))


def marked_sample(
    workspace: Workspace, path: Path, words: Sequence[str], encode: Encode
) -> TextSample:
    usages = read_usages(path, workspace.settings.read.encoding)
    names = _in_order(path, usages["period"].unique().to_list())
    period = pl.col("period").replace_strict(names, [0, 1])
    usages = usages.with_columns(period, author=pl.lit(None, pl.String))
    # For static vectors, whatever form a word takes in a text is the word.
    text = pl.col("text")
    named = pl.format("{} {} {}", text.str.head("start"), "word", text.str.slice("end"))
    texts = usages.select("period", "author", text=named, document=pl.int_range(pl.len()))
    periods = [Period.of(name, texts.filter(period=n)) for n, name in enumerate(names)]
    words = _bounded(list(words) or usages["word"].unique().to_list())
    return TextSample.of_usages(periods, words, usages, workspace.settings.change, encode)


def _in_order(path: Path, names: list[str]) -> list[str]:
    if set(names) <= {"earlier", "later"}:
        return ["earlier", "later"]
    if len(names) != 2 or not all(name[:1].isdecimal() for name in names):
        raise SourceError(
            f"{path} has {len(names)} periods, and does not say which of two came first.",
            "Give `period` as earlier or later, or as one of two years or dates.",
        )
    return sorted(names, key=lambda name: name.zfill(20) if name.isdecimal() else name)


def _frequent(periods: Sequence[Period], options: ChangeOptions) -> list[str]:
    earlier, later = periods
    words = shared_words(earlier, later)["word"].head(options.words).to_list()
    for one, other in ((later, earlier), (earlier, later)):
        words += newcomers(one, other, options.fewest_usages)
    if not words:
        raise UsageError(
            "The periods share no word of three letters or more.", "Check both, or give --words."
        )
    return words


def _bounded(words: list[str]) -> list[str]:
    if len(words := list(dict.fromkeys(words))) > MOST_WORDS:
        raise UsageError(f"There are over {MOST_WORDS:,} words.", "Give fewer with --words.")
    return words


def stored_encoder(analysis: Analysis) -> Encode:
    """It keeps the last sample's vectors, so that another method encodes nothing."""
    workspace = analysis.state.workspace
    options, device = workspace.settings.change, workspace.settings.device

    def encode(usages: pl.DataFrame, output: ModelOutput) -> NDArray[np.float16]:
        pin = pin_transformer(workspace, options.model, options.max_tokens)
        if output != "context":
            _mention_unseen_periods(pin, [origin.name for origin in analysis.origins])
        rows = usages["period", "author", "text", "start", "end"].rows()
        fingerprint = digest(pin.fingerprint, options.layers, rows)

        def make() -> NDArray[np.float16]:  # only now is torch imported
            from tagdrift.research.change.contextual import encode_usages

            return encode_usages(pin, options.layers, device, usages, output)

        store, weeks = analysis.store, analysis.weeks
        return stored_array(store, output, fingerprint, weeks, make, analysis.is_current)

    return encode


def _mention_unseen_periods(pin: Pin, names: list[str]) -> None:
    if (known := training_periods(model_folder(pin))) and known != names:
        log.warning("The model knows only %s and %s, and reads your two periods as those.", *known)


def _metrics(ranking: pl.DataFrame, judged: Agreement | None) -> Iterator[tuple[str, float]]:
    yield from ranking["status"].value_counts().iter_rows()
    yield "significant", ranking.filter(pl.col("p_value") < SIGNIFICANT).height
    if judged and judged.rho:
        yield from zip(("rho", "rho_low", "rho_high"), judged.rho, strict=True)
    if judged and judged.accuracy is not None:
        yield "accuracy", judged.accuracy
