"""Following words through a range of weeks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import polars as pl

from tagdrift.change.bernoulli.space import Corpus, Space
from tagdrift.change.bernoulli.timeline import Timeline, timelines
from tagdrift.change.scorers.bernoulli import Drift
from tagdrift.digests import digest, texts_digest
from tagdrift.errors import UsageError
from tagdrift.jobs.change.publish import Analysis
from tagdrift.jobs.periods import Origin
from tagdrift.reports.timeline import timeline_page
from tagdrift.storage.arrays import stored_array
from tagdrift.storage.shelf import despite_swaps
from tagdrift.storage.survey import Survey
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
        survey = Survey(workspace)
        origins = _periods(survey, weeks, length)
        analysis = Analysis(survey, "timeline", list(origins.values()), "bernoulli")
        periods = [origin.read(survey) for origin in origins.values()]
        corpus = Corpus.of(periods, options.seed)
        key = digest(texts_digest(corpus.texts), options.seed)
        place = analysis.shelf, "static", key, analysis.weeks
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
        return Followed(found, dates, analysis.shelf.path(changed, "report"))

    return despite_swaps(attempt)


def _periods(survey: Survey, weeks: str | None, length: int) -> dict[Week, Origin]:
    """By their first week. One with no posts is left out."""
    if not (named := parse_weeks(weeks) if weeks else list(filter(survey.has_posts, survey.weeks))):
        raise UsageError("No week is built.", "Run `tagdrift run` first.")
    built, first = Origin.of(survey, span(named)).weeks, min(named)
    runs = groupby(built, lambda week: first.shifted(week.weeks_since(first) // length * length))
    groups = {start: list(run) for start, run in runs}
    if not 2 <= len(groups) <= MOST_PERIODS:
        raise UsageError(
            f"A timeline takes 2 to {MOST_PERIODS} periods with posts, not {len(groups)}.",
            "Change --weeks or --period.",
        )
    return {start: Origin(span(run), weeks=tuple(run)) for start, run in groups.items()}
