"""A word's path over many periods, and the period in which it moved most."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tagdrift.research.change.bernoulli.space import Space
from tagdrift.research.change.bernoulli.walk import Walk
from tagdrift.trends.geometry import plane, unit
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.periods import Period
from tagdrift.trends.popularity import authors_behind
from tagdrift.trends.sample import Vectors, some_usages
from tagdrift.trends.vocabulary import content_words, untagged

_SHUFFLES = 19  # so that by chance a word passes them all one time in twenty
_NEIGHBOURS, _FEWEST_TEXTS = 6, 2
_RETURN = -0.2  # the cosine under which a step takes back the one before


@dataclass(frozen=True)
class Stop:
    """A word in a period that uses it."""

    period: int
    uses: int
    step: float  # from the stop before: its squared length, less that under shuffles
    point: tuple[float, float]  # within the unit square, with the start on the left
    neighbours: list[str]


@dataclass(frozen=True)
class Timeline:
    word: str
    authors: int
    stops: Sequence[Stop] = ()  # none, unless two periods use the word
    moved_most: Stop | None = None
    is_beyond_chance: bool = False  # the whole path spreads wider than under any shuffle


def timelines(
    periods: Sequence[Period], words: Sequence[str], space: Space, options: ChangeOptions
) -> Iterator[Timeline]:
    drawn = some_usages(periods, words, options.usages, options.seed)
    vocabulary = space.vocabulary.with_row_index("row")
    in_use = [content_words(each).filter(pl.col("texts") >= _FEWEST_TEXTS) for each in periods]
    candidates = [vocabulary.join(each, on="word", how="semi").sort("row") for each in in_use]
    for word in words:
        usages = drawn.filter(word=word)
        authors = usages.select(authors_behind()).item()
        uses = dict(usages["period", "uses"].rows())
        if len(uses) < 2 or usages.height < 2 * options.fewest_usages:
            yield Timeline(word, authors)
            continue
        paths = _paths(usages, space, options)
        path, spreads = paths[0], paths.var(axis=1).sum(axis=1)
        squares = np.square(np.diff(paths, axis=1)).sum(axis=2)
        steps = squares[0] - squares[1:].mean(axis=0)  # or a busy period would always lead
        places = zip(uses, [0, *steps.tolist()], _points(path), path, strict=True)
        stops = [
            Stop(period, uses[period], step, point, _nearest(word, at, space, candidates[period]))
            for period, step, point, at in places
        ]
        most = stops[_departure(path, int(steps.argmax()))]
        yield Timeline(word, authors, stops, most, bool(spreads[0] > spreads[1:].max()))


def _points(path: Vectors) -> list[tuple[float, float]]:
    points = plane(path)
    return [(x, y) for x, y in (points if points[0, 0] < 0.5 else 1 - points).tolist()]


def _paths(usages: pl.DataFrame, space: Space, options: ChangeOptions) -> Vectors:
    """Through the periods that use the word: the true path, then the shuffles'."""
    periods, random = usages["period"].to_numpy(), np.random.default_rng(options.seed)
    sizes = np.unique_counts(periods).counts
    orders = [
        np.arange(len(periods)),
        *(random.permutation(len(periods)) for _ in range(_SHUFFLES)),
    ]
    walk = Walk(space.contexts(usages), space.background, sizes, options.step)
    return walk.paths(np.array(orders))


def _departure(path: Vectors, longest: int) -> int:
    """Where the longest step leads, unless it only returns from one period's excursion."""
    steps = np.diff(path, axis=0)
    is_return = longest > 0 and unit(steps[longest]) @ unit(steps[longest - 1]) < _RETURN
    return longest if is_return else longest + 1


def _nearest(word: str, vector: Vectors, space: Space, candidates: pl.DataFrame) -> list[str]:
    others = candidates.filter(pl.col("word") != untagged(word).lower())
    nearest = np.argsort(-space.likeness(vector, others["row"]))[:_NEIGHBOURS]
    return others["word"][nearest].to_list()
