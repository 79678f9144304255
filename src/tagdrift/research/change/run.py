"""Ranking words or hashtags by how much they changed."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast, get_args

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
from tagdrift.pipeline.written import written_posts
from tagdrift.research.change.analysis import Analysis, ChangeResult
from tagdrift.research.change.methods import SCORERS
from tagdrift.research.change.sample import Encode, ModelOutput, TextSample
from tagdrift.research.corpora import read_gold, read_usages
from tagdrift.research.origins import Origin, origins_of, period_of, weeks_of
from tagdrift.research.periods import Period, newcomers, shared_words
from tagdrift.research.terms import distinct_terms
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.tables import stored_array
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.options import (
    FOR_HASHTAGS,
    MOST_WORDS,
    ChangeOptions,
    VectorMethod,
)
from tagdrift.weeks import parse_weeks, span

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WordsRequest:
    """Either `periods` or `usages`."""

    periods: tuple[str, str] | None = None
    usages: Path | None = None
    words: Sequence[str] = ()
    gold: Path | None = None


@retry_on_swap
def change_words(workspace: Workspace, request: WordsRequest) -> ChangeResult:
    options, encoding = workspace.settings.change, workspace.settings.read.encoding
    gold = read_gold(request.gold, encoding) if request.gold else None
    state, method = WorkspaceState(workspace), options.method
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
    analysis = Analysis(state, "hashtags", origins, cast(VectorMethod, method or FOR_HASHTAGS))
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
        rows = usages["word", "period", "author", "text", "start", "end"].rows()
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
