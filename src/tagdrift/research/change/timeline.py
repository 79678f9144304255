"""Following words through a range of weeks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

import polars as pl

from tagdrift.digests import digest, texts_digest
from tagdrift.errors import UsageError
from tagdrift.pipeline.stages.filter import has_posts
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.research.change.bernoulli.space import Corpus, Space
from tagdrift.research.change.bernoulli.timeline import Timeline, timelines
from tagdrift.research.change.page import timeline_page
from tagdrift.research.change.publish import Analysis
from tagdrift.research.change.scorers.bernoulli import Drift
from tagdrift.research.periods import Origin
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.tables import stored_array
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, parse_weeks, span

MOST_WORDS, MOST_PERIODS = 50, 520


@dataclass(frozen=True)
class Followed:
    timelines: list[Timeline]
    moved_most: list[Week | None]  # for each: the first week of that period
    report: Path


def change_timeline(
    workspace: Workspace, words: Sequence[str], weeks: str | None = None, length: int = 1
) -> Followed:
    """Periods are `length` calendar weeks each, from the first week that is named."""
    if not 0 < len(words := list(dict.fromkeys(filter(None, map(str.strip, words))))) <= MOST_WORDS:
        raise UsageError(f"There are {len(words):,} words.", f"Name from 1 to {MOST_WORDS}.")
    options = workspace.settings.change

    def attempt() -> Followed:
        state = WorkspaceState(workspace)
        origins = _periods(state, weeks, length)
        analysis = Analysis(state, "timeline", list(origins.values()), "bernoulli")
        periods = [origin.read(state) for origin in origins.values()]
        corpus = Corpus.of(periods, options.seed)
        key = digest(texts_digest(corpus.texts), options.seed)
        place = analysis.store, "static", key, analysis.weeks
        space = Space(corpus, stored_array(*place, corpus.fit, analysis.is_current))
        found, starts = list(timelines(periods, words, space, options)), list(origins)
        dates = [starts[each.moved_most.period] if each.moved_most else None for each in found]
        table = {"word": words, "moved_most": dates, "authors": [each.authors for each in found]}
        changed = analysis.keep(
            timeline_page([each.name for each in periods], found),
            pl.DataFrame(table, schema_overrides={"moved_most": pl.String}),
            options.model_copy(update={"model": Drift().model(options)}),
            {"words": len(words), "significant": sum(each.is_beyond_chance for each in found)},
        )
        return Followed(found, dates, analysis.store.path(changed, "report"))

    return retry_on_swap(attempt)()


def _periods(state: WorkspaceState, weeks: str | None, length: int) -> dict[Week, Origin]:
    """By their first week. One with no posts is left out."""
    if not (
        named := parse_weeks(weeks)
        if weeks
        else list(filter(partial(has_posts, state), state.weeks))
    ):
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
