"""Grammatical profiles (Giulianelli, Kutuzov and Pivovarova), and how far a word's moved."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.errors import ModelError, UsageError
from tagdrift.progress import progress_bar
from tagdrift.research.change.sample import Scorer, TextSample
from tagdrift.research.corpora import TOKENS
from tagdrift.research.periods import Period, untagged
from tagdrift.trends.distances import Statistic, Statistics, cosine_distance
from tagdrift.trends.options import ChangeOptions, Profile
from tagdrift.trends.ranking import Scores, permutation_scores, random_keys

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

MOST_TEXTS = 100_000  # parsed in a period

_STEM = 3  # letters, at least

_FUNCTION_WORDS, _ENOUGH_TOKENS = 0.08, 1_000  # English has five times that share

_UNUSED = ["ner", "entity_ruler", "senter"]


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
        parsed = parse(unparsed, sample.options.parser)
        tokens = pl.concat([given.join(texts, on="text", how="semi"), parsed])
        known.append(tokens.with_columns(period=pl.lit(number, usages["period"].dtype)))
    ordered, tokens = usages.with_row_index().sort("last"), pl.concat(known).sort("start")
    found = ordered.join_asof(
        tokens, left_on="last", right_on="start", by=["period", "text"], check_sortedness=False
    )
    return found.sort("index")["features", "relation"].fill_null("")


def parse(texts: Sequence[str], parser: str) -> pl.DataFrame:
    """`TOKENS`, from spaCy, which is an optional extra."""
    frames = [TOKENS.to_frame()]
    with progress_bar("Parsing", len(texts), "texts") as bar:
        for frame in pl.Series("text", texts, pl.String).to_frame().iter_slices(256):
            parses = list(_pipeline(parser).pipe(frame["text"], batch_size=32))
            rows = [
                (number, t.idx, t.idx + len(t), t.lemma_, t.pos_, str(t.morph), t.dep_)
                for number, parsed in enumerate(parses)
                for t in parsed
            ]
            found = pl.DataFrame(rows, {**TOKENS, "text": pl.Int64}, orient="row")
            frames.append(found.with_columns(frame["text"][found["text"]]))  # which copies no text
            if len(frames) == 2:  # early, as the rest may take minutes
                _check_language(found, sum(t.is_stop for parsed in parses for t in parsed), parser)
            bar.update(frame.height)
    return pl.concat(frames)


def has_grammar(tokens: pl.DataFrame) -> bool:
    return bool((tokens["relation", "features"] != "").to_numpy().any())


def _check_language(tokens: pl.DataFrame, function_words: int, parser: str) -> None:
    """A parser of another language would answer as surely, and at random."""
    remedy = "Set `change.parser` to a spaCy pipeline for their language, with a tagger and parser."
    if not has_grammar(tokens):
        raise ModelError(f"{parser} finds neither features nor relations in the texts.", remedy)
    is_judged = tokens.height >= _ENOUGH_TOKENS and _pipeline(parser).Defaults.stop_words
    if is_judged and function_words < _FUNCTION_WORDS * tokens.height:
        raise ModelError(f"The texts are not in the language of {parser}.", remedy)


def parsed_for(period: Period, words: Sequence[str], parser: str, seed: int) -> Period:
    """Parsing is slow, so only the texts that may have a form of one of the words are kept."""
    lemmas = {untagged(word).lower() for word in words}
    stems = [f" {lemma[: max(_STEM, len(lemma) - 2)]}" for lemma in lemmas]
    vocabulary = period.vocabulary["word"].filter(period.vocabulary["word"].str.len_chars() < 30)
    alone = _pipeline(parser).pipe(vocabulary, batch_size=512, disable=["parser"])
    irregular = [f" {parsed.text} " for parsed in alone if parsed[0].lemma_.lower() in lemmas]
    texts = period.texts["text"].filter(period.spaced.str.contains_any([*stems, *irregular]))
    drawn = texts[random_keys(texts.to_list(), seed).arg_sort()[:MOST_TEXTS]]
    return Period(period.name, period.texts, parse(drawn.to_list(), parser))


@lru_cache(maxsize=1)
def _pipeline(parser: str) -> Any:
    try:
        import spacy
    except ImportError:
        raise ModelError(
            "Parsing needs spaCy, which is not installed.",
            "In tagdrift's folder, run `pip install '.[grammar]'` or `./uvw sync --extra grammar`."
            " CoNLL-U files need no parser.",
        ) from None
    try:
        return spacy.load(parser, exclude=_UNUSED)
    except (OSError, ValueError, AttributeError, ImportError) as error:
        name = parser if re.fullmatch(r"\w+", parser) else "en_core_web_sm"
        raise ModelError(
            f"The parser {parser} is not installed, or cannot be loaded ({type(error).__name__}).",
            f"Run `python -m spacy download {name}`, or `conda install -c conda-forge"
            f" spacy-model-{name}`. Or set `change.parser` to a pipeline's folder.",
        ) from None
