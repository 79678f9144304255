"""Following words and hashtags through a workspace's weeks, and storing what was found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse, groupby
from pathlib import Path

import polars as pl

from tagdrift.digests import digest, texts_digest
from tagdrift.errors import UsageError
from tagdrift.pipeline.stages.filter import has_posts
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.reports.files import PAGE, HtmlReport
from tagdrift.research.change.analysis import Analysis
from tagdrift.research.change.paths import Timeline, timelines
from tagdrift.research.change.scorers import bernoulli
from tagdrift.research.change.scorers.bernoulli import StaticEmbeddings
from tagdrift.research.change.timeline_report import CalendarPeriod, timeline_report
from tagdrift.research.origins import Origin
from tagdrift.research.periods import is_hashtag
from tagdrift.research.terms import distinct_terms
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.tables import stored_array
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.reports import Changed
from tagdrift.weeks import Week, parse_weeks, span

MOST_WORDS, MOST_PERIODS = 50, 520


@dataclass(frozen=True)
class TimelineResult:
    timelines: list[Timeline]
    moved_most: list[Week | None]  # for each: the first week of that period
    report: HtmlReport
    page: Path  # where it is stored
    changed: Changed


@retry_on_swap
def change_timeline(
    workspace: Workspace, words: Sequence[str], weeks: str | None = None, length: int = 1
) -> TimelineResult:
    """Periods are `length` calendar weeks each, from the first week that is named."""
    if not 0 < len(words := distinct_terms(words)) <= MOST_WORDS:
        raise UsageError(f"There are {len(words):,} words.", f"Name from 1 to {MOST_WORDS}.")
    options = workspace.settings.change
    state = WorkspaceState(workspace)
    origins = _periods(state, weeks, length)
    analysis = Analysis(state, "timeline", list(origins.values()), "bernoulli")
    periods = [origin.read(state) for origin in origins.values()]
    corpus = bernoulli.PooledCorpus.of(periods, options.seed)
    key = digest(texts_digest(corpus.texts), options.seed)
    place = analysis.store, "static", key, analysis.weeks
    embeddings = StaticEmbeddings(corpus, stored_array(*place, corpus.fit, analysis.is_current))
    # Apart, so that asking for a hashtag changes neither the model nor a word's sample.
    hashtags = list(filter(is_hashtag, words))
    found = list(timelines(periods, list(filterfalse(is_hashtag, words)), embeddings, options))
    if hashtags:
        tagged = [origin.read(state, hashtags) for origin in origins.values()]
        found += timelines(tagged, hashtags, embeddings, options)
    found.sort(key=lambda timeline: words.index(timeline.word))
    starts = list(origins)
    entries = (timeline.moved_most for timeline in found)
    dates = [starts[entry.period] if entry else None for entry in entries]
    authors = [timeline.authors for timeline in found]
    table = {"word": words, "moved_most": dates, "authors": authors}
    report = timeline_report([CalendarPeriod(origin.weeks) for origin in origins.values()], found)
    changed = analysis.save(
        report,
        pl.DataFrame(table, schema_overrides={"moved_most": pl.String}),
        options.model_copy(update={"model": bernoulli.BernoulliDrift().model(options)}),
        {"words": len(words), "significant": sum(timeline.is_beyond_chance for timeline in found)},
    )
    return TimelineResult(found, dates, report, analysis.store.path(changed, PAGE), changed)


def _periods(state: WorkspaceState, weeks: str | None, length: int) -> dict[Week, Origin]:
    """By their first week. One with no posts is left out."""
    if length < 1:
        raise UsageError(f"A period cannot be {length} weeks long.", "Give 1 or more.")
    named = parse_weeks(weeks) if weeks else list(filter(partial(has_posts, state), state.weeks))
    if not named:
        raise UsageError("No week is built.", "Run `tagdrift run` first.")
    built, first = Origin.of(state, span(named)).weeks, min(named)
    runs = groupby(built, lambda week: first.shifted(week.weeks_since(first) // length * length))
    groups = {start: list(run) for start, run in runs}
    if not 2 <= len(groups) <= MOST_PERIODS:
        raise UsageError(
            f"A timeline takes 2 to {MOST_PERIODS} periods with posts, not {len(groups)}.",
            "Change --weeks or --period.",
        )
    return {start: Origin(span(run), weeks=tuple(run)) for start, run in groups.items()}
