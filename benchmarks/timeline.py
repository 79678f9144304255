"""How often `change timeline` dates a change that is planted in real posts.

Each planted word takes some usages of one frequent word, and from some period on, or in that one
alone, those of another.
"""

from argparse import ArgumentParser
from itertools import product

import numpy as np
import polars as pl

from benchmarks.arguments import add_built_workspace
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.research.change.paths import timelines
from tagdrift.research.change.scorers.bernoulli import PooledCorpus, StaticEmbeddings
from tagdrift.research.origins import Origin
from tagdrift.research.periods import Period, content_words
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import parse_weeks

KINDS, USAGES, TRIALS = ("lasting", "one period", "none"), (10, 30), 25


def add_arguments(parser: ArgumentParser) -> None:
    add_built_workspace(parser)
    parser.add_argument("weeks", help="such as 2021-W01..2021-W12")


def run(workspace: Workspace, weeks: str) -> None:
    state, random = WorkspaceState(workspace), np.random.default_rng(0)
    periods = [Origin.of(state, week).read(state) for week in parse_weeks(weeks)]
    counts = (
        pl.concat(map(content_words, periods))
        .group_by("word")
        .agg(pl.col("texts").min(), n=pl.len())
    )
    frequent = counts.filter(pl.col("texts") >= max(USAGES), n=len(periods))["word"].sort()
    corpus = PooledCorpus.of(periods, seed=0)
    space = StaticEmbeddings(corpus, corpus.fit())
    for kind, size in product(KINDS, USAGES):
        errors, beyond_chance = [], 0
        for _ in range(TRIALS):
            old, new = random.choice(frequent, 2, replace=False)
            date, planted = random.integers(1, len(periods)), []
            for number, period in enumerate(periods):
                is_new = {"lasting": number >= date, "one period": number == date}.get(kind)
                word = f" {new if is_new else old} "
                # Real words drift by themselves, so with no change a period draws from them all.
                texts = corpus.texts if kind == "none" else period.spaced
                texts = texts.filter(texts.str.contains(word, literal=True))
                texts = texts.sample(size, seed=number).str.replace(word, " planted ", literal=True)
                planted.append(Period.of(period.name, texts.to_frame("text")))
            (found,) = timelines(planted, ["planted"], space, state.settings.change)
            errors.append(abs(found.moved_most.period - date))
            beyond_chance += found.is_beyond_chance
        right, near = (np.count_nonzero(np.array(errors) <= most) for most in (0, 1))
        print(
            f"{kind}, {size} usages: of {TRIALS}, {right} dated right, {near} within one period, "
            f"{beyond_chance} beyond chance",
            flush=True,
        )
