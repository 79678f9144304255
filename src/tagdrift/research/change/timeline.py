"""Words' paths over many periods, and the period in which each moved most."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.colors import to_hex

from tagdrift.digests import digest, texts_digest
from tagdrift.errors import UsageError
from tagdrift.pipeline.stages.filter import has_posts
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.reports.pages import render
from tagdrift.research.change.report import project_to_plane
from tagdrift.research.change.run import Analysis
from tagdrift.research.change.sample import sample_usages
from tagdrift.research.change.scorers import bernoulli
from tagdrift.research.change.scorers.bernoulli import StaticEmbeddings
from tagdrift.research.change.scorers.random_walk import RandomWalk
from tagdrift.research.origins import Origin
from tagdrift.research.periods import Period, content_words, untagged
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.tables import stored_array
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.reports import Changed
from tagdrift.trends.distances import Vectors, unit
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.popularity import authors_behind
from tagdrift.weeks import Week, parse_weeks, span

MOST_WORDS, MOST_PERIODS = 50, 520

_SHUFFLES = 19  # so that by chance a word passes them all one time in twenty
_NEIGHBOURS, _FEWEST_TEXTS = 6, 2
_RETURN = -0.2  # the cosine under which a step takes back the one before


@dataclass(frozen=True)
class TimelineEntry:
    """A word in a period that uses it."""

    period: int
    uses: int
    step: float  # from the entry before: its squared length, less that under shuffles
    point: tuple[float, float]  # within the unit square, with the start on the left
    neighbours: list[str]


@dataclass(frozen=True)
class Timeline:
    word: str
    authors: int
    entries: Sequence[TimelineEntry] = ()  # none, unless two periods use the word
    moved_most: TimelineEntry | None = None
    is_beyond_chance: bool = False  # the whole path spreads wider than under any shuffle


@dataclass(frozen=True)
class TimelineResult:
    timelines: list[Timeline]
    moved_most: list[Week | None]  # for each: the first week of that period
    report: Path
    changed: Changed


@retry_on_swap
def change_timeline(
    workspace: Workspace, words: Sequence[str], weeks: str | None = None, length: int = 1
) -> TimelineResult:
    """Periods are `length` calendar weeks each, from the first week that is named."""
    if not 0 < len(words := list(dict.fromkeys(filter(None, map(str.strip, words))))) <= MOST_WORDS:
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
    found, starts = list(timelines(periods, words, embeddings, options)), list(origins)
    entries = (timeline.moved_most for timeline in found)
    dates = [starts[entry.period] if entry else None for entry in entries]
    authors = [timeline.authors for timeline in found]
    table = {"word": words, "moved_most": dates, "authors": authors}
    changed = analysis.save(
        _page([period.name for period in periods], found),
        pl.DataFrame(table, schema_overrides={"moved_most": pl.String}),
        options.model_copy(update={"model": bernoulli.BernoulliDrift().model(options)}),
        {"words": len(words), "significant": sum(timeline.is_beyond_chance for timeline in found)},
    )
    return TimelineResult(found, dates, analysis.store.path(changed, "report"), changed)


def timelines(
    periods: Sequence[Period],
    words: Sequence[str],
    embeddings: StaticEmbeddings,
    options: ChangeOptions,
) -> Iterator[Timeline]:
    drawn = sample_usages(periods, words, options.usages, options.seed)
    vocabulary = embeddings.vocabulary.with_row_index("row")
    in_use = [content_words(period).filter(pl.col("texts") >= _FEWEST_TEXTS) for period in periods]
    candidates = [vocabulary.join(used, on="word", how="semi").sort("row") for used in in_use]
    for word in words:
        usages = drawn.filter(word=word)
        authors = usages.select(authors_behind()).item()
        uses = dict(usages["period", "uses"].rows())
        if len(uses) < 2 or usages.height < 2 * options.fewest_usages:
            yield Timeline(word, authors)
            continue
        paths = _paths(usages, embeddings, options)
        path, spreads = paths[0], paths.var(axis=1).sum(axis=1)
        squares = np.square(np.diff(paths, axis=1)).sum(axis=2)
        steps = squares[0] - squares[1:].mean(axis=0)  # or a busy period would always lead
        places = zip(uses, [0, *steps.tolist()], _points(path), path, strict=True)
        entries = []
        for period, step, point, vector in places:
            neighbours = _nearest(word, vector, embeddings, candidates[period])
            entries.append(TimelineEntry(period, uses[period], step, point, neighbours))
        most = entries[_departure(path, int(steps.argmax()))]
        yield Timeline(word, authors, entries, most, bool(spreads[0] > spreads[1:].max()))


def _points(path: Vectors) -> list[tuple[float, float]]:
    points = project_to_plane(path)
    return [(x, y) for x, y in (points if points[0, 0] < 0.5 else 1 - points).tolist()]


def _paths(usages: pl.DataFrame, embeddings: StaticEmbeddings, options: ChangeOptions) -> Vectors:
    """Through the periods that use the word: the true path, then the shuffles'."""
    periods, random = usages["period"].to_numpy(), np.random.default_rng(options.seed)
    sizes = np.unique_counts(periods).counts
    shuffles = [random.permutation(len(periods)) for _ in range(_SHUFFLES)]
    walk = RandomWalk(embeddings.contexts(usages), embeddings.background, sizes, options.step)
    return walk.paths(np.array([np.arange(len(periods)), *shuffles]))


def _departure(path: Vectors, longest: int) -> int:
    """Where the longest step leads, unless it only returns from one period's excursion."""
    steps = np.diff(path, axis=0)
    is_return = longest > 0 and unit(steps[longest]) @ unit(steps[longest - 1]) < _RETURN
    return longest if is_return else longest + 1


def _nearest(
    word: str, vector: Vectors, embeddings: StaticEmbeddings, candidates: pl.DataFrame
) -> list[str]:
    others = candidates.filter(pl.col("word") != untagged(word).lower())
    nearest = np.argsort(-embeddings.similarities(vector, others["row"]))[:_NEIGHBOURS]
    return others["word"][nearest].to_list()


def _periods(state: WorkspaceState, weeks: str | None, length: int) -> dict[Week, Origin]:
    """By their first week. One with no posts is left out."""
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


def _page(periods: Sequence[str], timelines: Sequence[Timeline]) -> str:
    shares = (number / (len(periods) - 1) for number in range(len(periods)))
    colours = [to_hex(colormaps["plasma"](0.85 * share)) for share in shares]
    return render(
        "tagdrift.research", "timeline.html", periods=periods, colours=colours, timelines=timelines
    )
