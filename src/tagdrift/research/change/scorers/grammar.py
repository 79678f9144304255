"""How far a word's grammatical profile moved."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from tagdrift.errors import UsageError
from tagdrift.research.change.grammar.parsing import has_grammar, parse, parsed_for
from tagdrift.research.change.grammar.profiles import Marks
from tagdrift.research.conllu import TOKENS
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.periods import Period
from tagdrift.trends.sample import Sample
from tagdrift.trends.scorer import Scorer, Scores, against_shuffles
from tagdrift.trends.significance import Figures, Splits


class Profiles(Scorer):
    def model(self, options: ChangeOptions) -> str:
        return f"{Path(options.parser).name} for plain text"

    def prepared(
        self, periods: Sequence[Period], words: Sequence[str], options: ChangeOptions
    ) -> Sequence[Period]:
        """Parsed, so that a word is found by its lemma, in the plural too."""
        if all(each.tokens is None for each in periods):
            return [parsed_for(each, words, options.parser, options.seed) for each in periods]
        for each in periods:
            if each.tokens is None or not has_grammar(each.tokens):
                raise UsageError(
                    f"{each.name} is not annotated, and two parsers' labels do not compare.",
                    "Give two CoNLL-U files from one parser, or two periods of plain text.",
                )
        return periods

    def __call__(self, sample: Sample) -> Scores:
        annotated, fewest = _annotated(sample), sample.options.fewest_usages
        marks = {
            word: Marks.of(annotated[rows].rows(), fewest) for word, rows in sample.rows.items()
        }

        def measure(word: str) -> Callable[[Splits], Figures]:
            own, profile = marks[word], sample.options.profile
            return lambda splits: own.score(~splits @ own.table, splits @ own.table, profile)

        notes = [
            each.moves(*(half.sum(axis=0) for half in np.split(each.table, 2)))
            for each in marks.values()
        ]
        return against_shuffles(sample, measure)._replace(notes=notes)


def _annotated(sample: Sample) -> pl.DataFrame:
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
