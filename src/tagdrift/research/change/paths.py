"""Words' paths over many periods, and the period in which each moved most."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.reports.quotes import Quote
from tagdrift.research.change.evidence import companions, quoted
from tagdrift.research.change.figures import project_to_plane
from tagdrift.research.change.sample import sample_usages
from tagdrift.research.change.scorers.bernoulli import StaticEmbeddings
from tagdrift.research.change.scorers.random_walk import RandomWalk
from tagdrift.research.periods import Period, content_words, untagged
from tagdrift.trends.distances import Vectors, unit
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.popularity import authors_behind

_SHUFFLES = 19  # so that by chance a word passes them all one time in twenty
_NEIGHBOURS, _FEWEST_TEXTS = 6, 2
_NEAR = 3  # periods on each side of a move, which are set against each other
_RETURN = -0.2  # the cosine under which a step takes back the one before


@dataclass(frozen=True)
class TimelineEntry:
    """A word in a period that uses it."""

    period: int
    uses: int
    step: float  # from the entry before: its squared length, less that under shuffles
    point: tuple[float, float]  # on the first two principal components, with the start on the left
    neighbours: list[str]


@dataclass(frozen=True)
class SideOfMove:
    name: str
    companions: list[str]  # the words that it has more than the other side
    quotes: list[Quote]


@dataclass(frozen=True)
class Timeline:
    word: str
    authors: int
    entries: Sequence[TimelineEntry] = ()  # none, unless two periods use the word
    moved_most: TimelineEntry | None = None
    is_beyond_chance: bool = False  # the whole path spreads wider than under any shuffle
    sides: Sequence[SideOfMove] = ()  # before it, and from it on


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
        contexts = embeddings.contexts(usages)
        paths = _paths(contexts, usages["period"].to_numpy(), embeddings, options)
        path, spreads = paths[0], paths.var(axis=1).sum(axis=1)
        squares = np.square(np.diff(paths, axis=1)).sum(axis=2)
        steps = squares[0] - squares[1:].mean(axis=0)  # or a busy period would always lead
        places = zip(uses, [0, *steps.tolist()], _points(path), path, strict=True)
        entries = []
        for period, step, point, vector in places:
            neighbours = _nearest(word, vector, embeddings, candidates[period])
            entries.append(TimelineEntry(period, uses[period], step, point, neighbours))
        moved = _departure(path, int(steps.argmax()))
        most, is_beyond_chance = entries[moved], bool(spreads[0] > spreads[1:].max())
        leaning = usages.with_columns(leaning=unit(contexts) @ (path[moved] - path[moved - 1]))
        near = [*uses][max(0, moved - _NEAR) : moved + _NEAR]
        sides = _sides(word, leaning.filter(pl.col("period").is_in(near)), most.period)
        yield Timeline(word, authors, entries, most, is_beyond_chance, list(sides))


def _sides(word: str, usages: pl.DataFrame, move: int) -> Iterator[SideOfMove]:
    """Each quotes the period next to the move first, and there what leans most to its side."""
    period, both = pl.col("period"), Period("", usages)
    before = usages.filter(period < move).sort(-period, "leaning")
    after = usages.filter(period >= move).sort(period, -pl.col("leaning"))
    for name, side in (("before", before), ("after", after)):
        yield SideOfMove(name, companions(word, side, content_words(both), len(both)), quoted(side))


def _points(path: Vectors) -> list[tuple[float, float]]:
    points = project_to_plane(path)
    return [(x, y) for x, y in (points if points[0, 0] < points[-1, 0] else -points).tolist()]


def _paths(
    contexts: Vectors,
    periods: NDArray[np.int_],
    embeddings: StaticEmbeddings,
    options: ChangeOptions,
) -> Vectors:
    """Through the periods that use the word: the true path, then the shuffles'."""
    sizes, random = np.unique_counts(periods).counts, np.random.default_rng(options.seed)
    shuffles = [random.permutation(len(periods)) for _ in range(_SHUFFLES)]
    walk = RandomWalk(contexts, embeddings.background, sizes, options.step)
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
