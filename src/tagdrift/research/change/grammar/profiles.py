"""A word's profile: how often it has each value of each feature, and each relation to its head."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tagdrift.trends.geometry import cosine_distance
from tagdrift.trends.options import Profile
from tagdrift.trends.significance import Figures

Counts = NDArray[np.float64]  # of each mark, on the last axis

RELATION = "Relation"
_RARE = 0.05  # of a category's count, in both periods together
_NAMED, _NOTABLE = 2, 0.05  # categories, and the share of usages that must have moved in one
_PLAIN = {
    **{"Sing": "singular", "Plur": "plural", "Pres": "present", "Past": "past", "Fin": "finite"},
    **{"Inf": "infinitive", "Part": "participle", "Ger": "gerund", "Pass": "passive"},
    **{"Prog": "progressive", "Perf": "perfect"},
    **{"nsubj": "subject", "obj": "object", "dobj": "object", "pobj": "object of a preposition"},
    **{"obl": "oblique", "nmod": "noun modifier", "amod": "adjective", "conj": "conjunct"},
    **{"compound": "part of a compound", "ROOT": "root", "appos": "apposition"},
    **{"attr": "predicate", "xcomp": "complement", "advcl": "adverbial clause"},
    **{"npadvmod": "adverbial", "nsubjpass": "passive subject", "nsubj:pass": "passive subject"},
}


def marks_of(features: str, relation: str) -> list[tuple[str, str]]:
    """Each is a category and its value."""
    pairs = (each.partition("=")[::2] for each in features.split("|"))
    return [(category, value) for category, value in [*pairs, (RELATION, relation)] if value]


@dataclass(frozen=True)
class Marks:
    """Those that a word has, but for the rare values of each category."""

    names: list[tuple[str, str]]
    table: Counts  # a row for each usage
    categories: dict[str, list[int]]  # their columns
    fewest: int  # usages that a category needs in each period. Fewer are mostly a parser's slips

    @classmethod
    def of(cls, usages: Iterable[tuple[str, str]], fewest: int) -> Self:
        """From each usage's features and relation."""
        rows = [set(marks_of(*usage)) for usage in usages]
        names = sorted(set[tuple[str, str]]().union(*rows))
        table = np.array([[name in row for name in names] for row in rows], dtype=np.float64)
        totals, categories = table.sum(axis=0), {}
        for category in dict(names):
            own = [place for place, name in enumerate(names) if name[0] == category]
            categories[category] = [at for at in own if totals[at] > _RARE * totals[own].sum()]
        return cls(names, table, categories, fewest)

    def distances(self, earlier: Counts, later: Counts) -> dict[str, Figures]:
        return {
            category: cosine_distance(earlier[..., own], later[..., own])
            * (np.minimum(earlier[..., own].sum(-1), later[..., own].sum(-1)) >= self.fewest)
            for category, own in self.categories.items()
        }

    def score(self, earlier: Counts, later: Counts, profile: Profile) -> Figures:
        distances, none = self.distances(earlier, later), np.zeros(earlier.shape[:-1])
        syntax = distances.pop(RELATION, none)
        morphology = np.max([none, *distances.values()], axis=0)
        both = {"max": np.maximum(morphology, syntax), "mean": (morphology + syntax) / 2}
        return (both | {"morphology": morphology, "syntax": syntax})[profile]

    def moves(self, earlier: Counts, later: Counts) -> str:
        """In the categories that moved most: the value that lost most, and the one that gained."""
        distances, found = self.distances(earlier, later), []
        for category in sorted(distances, key=lambda each: -distances[each]):
            if not distances[category]:
                break
            own = [place for place, name in enumerate(self.names) if name[0] == category]
            before, after = (each[own] / each[own].sum() for each in (earlier, later))
            ends = (after - before).argmin(), (after - before).argmax()
            if (after - before).max() >= _NOTABLE:
                values = ((self.names[own[at]][1], before[at], after[at]) for at in ends)
                told = (f"{_PLAIN.get(v, v)} ({old:.0%} → {new:.0%})" for v, old, new in values)
                found.append(f"{category}: {' to '.join(told)}")
        return "; ".join(found[:_NAMED])
