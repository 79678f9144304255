"""Grammatical profiling from its authors' own counts, which should give their figures.

The folder holds gold.tsv and profile_{earlier,later}_{morph,synt}.json.
"""

import json
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from typing import get_args

import polars as pl

from tagdrift.research.change.gold import agreement
from tagdrift.research.change.scorers.grammar import GrammaticalProfile
from tagdrift.research.corpora import read_gold
from tagdrift.trends.options import Profile


def usages_of(folder: Path, period: str) -> dict[str, list[tuple[str, str]]]:
    """The counts do not say which features went with which relation, and no score asks."""
    morphology, syntax = (
        json.loads((folder / f"profile_{period}_{kind}.json").read_bytes())
        for kind in ("morph", "synt")
    )
    return {
        word: [(features, "") for features in Counter(morphology[word]).elements()]
        + [("", relation) for relation in Counter(syntax[word]).elements()]
        for word in morphology
    }


def published_rho(folder: Path, profile: Profile) -> float:
    earlier, later = usages_of(folder, "earlier"), usages_of(folder, "later")
    scores = []
    for word, usages in earlier.items():
        features = GrammaticalProfile.of([*usages, *later[word]], fewest=1)
        counts = (
            features.table[: len(usages)].sum(axis=0),
            features.table[len(usages) :].sum(axis=0),
        )
        scores.append(float(features.score(*counts, profile)))
    ranking = pl.DataFrame({"word": list(earlier), "score": scores})
    return agreement(ranking, read_gold(folder / "gold.tsv", "utf-8")).rho.value


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path)


def run(folder: Path) -> None:
    for profile in get_args(Profile):
        print(f"{profile}: {published_rho(folder, profile):.3f}")
