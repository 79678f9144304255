"""Grammatical profiles (Giulianelli, Kutuzov and Pivovarova), and how far a word's moved."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.errors import UsageError
from tagdrift.research.change.sample import TextSample
from tagdrift.research.change.scorers.interface import Scorer
from tagdrift.research.change.scorers.parsing import has_grammar, parse, parsed_for
from tagdrift.research.conllu import TOKENS
from tagdrift.research.periods import Period
from tagdrift.trends.distances import Statistic, Statistics, cosine_distance
from tagdrift.trends.options import ChangeOptions, Profile
from tagdrift.trends.ranking import Scores, permutation_scores

Counts = NDArray[np.float64]  # of each value, on the last axis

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


def _feature_values(features: str, relation: str) -> list[tuple[str, str]]:
    """Each is a category and its value."""
    pairs = (feature.partition("=")[::2] for feature in features.split("|"))
    return [(category, value) for category, value in [*pairs, (RELATION, relation)] if value]


@dataclass(frozen=True)
class GrammaticalProfile:
    """The features and relations of a word's usages, but for each category's rare values."""

    names: list[tuple[str, str]]
    table: Counts  # a row for each usage
    categories: dict[str, list[int]]  # their columns
    fewest: int  # usages that a category needs in each period. Fewer are mostly a parser's slips

    @classmethod
    def of(cls, usages: Iterable[tuple[str, str]], fewest: int) -> Self:
        """From each usage's features and relation."""
        rows = [set(_feature_values(*usage)) for usage in usages]
        names = sorted(set[tuple[str, str]]().union(*rows))
        table = np.array([[name in row for name in names] for row in rows], dtype=np.float64)
        totals, categories = table.sum(axis=0), {}
        for category in dict(names):
            own = [place for place, name in enumerate(names) if name[0] == category]
            categories[category] = [at for at in own if totals[at] > _RARE * totals[own].sum()]
        return cls(names, table, categories, fewest)

    def distances(self, earlier: Counts, later: Counts) -> dict[str, Statistics]:
        return {
            category: cosine_distance(earlier[..., own], later[..., own])
            * (np.minimum(earlier[..., own].sum(-1), later[..., own].sum(-1)) >= self.fewest)
            for category, own in self.categories.items()
        }

    def score(self, earlier: Counts, later: Counts, profile: Profile) -> Statistics:
        distances, none = self.distances(earlier, later), np.zeros(earlier.shape[:-1])
        syntax = distances.pop(RELATION, none)
        morphology = np.max([none, *distances.values()], axis=0)
        both = {"max": np.maximum(morphology, syntax), "mean": (morphology + syntax) / 2}
        return (both | {"morphology": morphology, "syntax": syntax})[profile]

    def moves(self, earlier: Counts, later: Counts) -> str:
        """In the categories that moved most: the value that lost most, and the one that gained."""
        distances, found = self.distances(earlier, later), []
        for category in sorted(distances, key=lambda name: -distances[name]):
            if not distances[category]:
                break
            own = [place for place, name in enumerate(self.names) if name[0] == category]
            before, after = (counts[own] / counts[own].sum() for counts in (earlier, later))
            ends = (after - before).argmin(), (after - before).argmax()
            if (after - before).max() >= _NOTABLE:
                values = ((self.names[own[at]][1], before[at], after[at]) for at in ends)
                described = (
                    f"{_PLAIN.get(v, v)} ({old:.0%} → {new:.0%})" for v, old, new in values
                )
                found.append(f"{category}: {' to '.join(described)}")
        return "; ".join(found[:_NAMED])


class ProfileDistance(Scorer):
    def model(self, options: ChangeOptions) -> str:
        return f"{Path(options.parser).name} for plain text"

    def prepared(
        self, periods: Sequence[Period], words: Sequence[str], options: ChangeOptions
    ) -> Sequence[Period]:
        """Parsed, so that a word is found by its lemma, in the plural too."""
        if all(period.tokens is None for period in periods):
            return [parsed_for(period, words, options.parser, options.seed) for period in periods]
        for period in periods:
            if period.tokens is None or not has_grammar(period.tokens):
                raise UsageError(
                    f"{period.name} is not annotated, and two parsers' labels do not compare.",
                    "Give two CoNLL-U files from one parser, or two periods of plain text.",
                )
        return periods

    def __call__(self, sample: TextSample) -> Scores:
        annotated, fewest = _annotated(sample), sample.options.fewest_usages
        profiles = {
            word: GrammaticalProfile.of(annotated[rows].rows(), fewest)
            for word, rows in sample.rows.items()
        }

        def measure(word: str) -> Statistic:
            own, kind = profiles[word], sample.options.profile
            return lambda splits: own.score(~splits @ own.table, splits @ own.table, kind)

        notes = [
            profile.moves(*(half.sum(axis=0) for half in np.split(profile.table, 2)))
            for profile in profiles.values()
        ]
        return permutation_scores(sample, measure)._replace(notes=notes)


def _annotated(sample: TextSample) -> pl.DataFrame:
    """Each usage's `features` and `relation`. Of a phrase, those of its last word."""
    usages, known = sample.usages.select("period", "text", last=pl.col("end") - 1), []
    for number, period in enumerate(sample.periods):
        texts = usages.filter(period=number).select("text").unique(maintain_order=True)
        given = TOKENS.to_frame() if period.tokens is None else period.tokens
        unparsed = texts.join(given, on="text", how="anti")["text"].to_list()
        tokens = pl.concat(
            [given.join(texts, on="text", how="semi"), parse(unparsed, sample.options.parser)]
        )
        known.append(tokens.with_columns(period=pl.lit(number, usages["period"].dtype)))
    found = (
        usages.with_row_index()
        .sort("last")
        .join_asof(
            pl.concat(known).sort("start"),
            left_on="last",
            right_on="start",
            by=["period", "text"],
            check_sortedness=False,
        )
    )
    return found.sort("index")["features", "relation"].fill_null("")
