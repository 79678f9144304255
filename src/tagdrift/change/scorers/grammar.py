"""How far a word's grammatical profile moved."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from tagdrift.change.grammar.parsing import parse, parsed_for
from tagdrift.change.grammar.profiles import Marks
from tagdrift.change.options import ChangeOptions
from tagdrift.change.periods import Period
from tagdrift.change.sample import Sample
from tagdrift.change.scorers.interface import Scorer, Scores, against_shuffles
from tagdrift.change.significance import Figures, Splits


class Profiles(Scorer):
    def model(self, options: ChangeOptions) -> str:
        return f"the files' own parses, or {Path(options.parser).name}"

    def prepared(self, period: Period, words: Sequence[str], options: ChangeOptions) -> Period:
        """Parsed, so that a word is found by its lemma, in the plural too."""
        if period.tokens is not None:
            return period
        return parsed_for(period, words, options.parser, options.seed)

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
        given = [] if period.tokens is None else [period.tokens.join(texts, on="text", how="semi")]
        for each in given:
            texts = texts.join(each, on="text", how="anti")
        tokens = pl.concat([*given, parse(texts["text"].to_list(), sample.options.parser)])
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
