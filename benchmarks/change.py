"""The figures of docs/quality.md, on marked usages with a gold file, such as SemEval-2020 English.

The folder holds usages.jsonl.gz and gold.tsv. The workspace keeps the vectors for another run.
"Shuffled" is the mean rho, and its standard error, when each word's usages are dealt to the periods
at random. A score that measures change, and not how many senses a word has, is then near zero.
"""

from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl
from scipy.stats import sem

from benchmarks.arguments import some_of
from benchmarks.results import print_table
from benchmarks.timing import stopwatch
from tagdrift.neural.inputs import EARLIER, LATER
from tagdrift.pipeline.pins import pin_transformer
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.research.change.contextual import commonest_form, encode_usages
from tagdrift.research.change.gold import agreement
from tagdrift.research.change.methods import SCORERS
from tagdrift.research.change.run import Analysis, marked_sample, stored_encoder
from tagdrift.research.change.sample import Encode, ModelOutput, Scorer, TextSample
from tagdrift.research.change.scorers.measures import Contextual
from tagdrift.research.change.scorers.word2vec import AlignedWord2Vec
from tagdrift.research.corpora import read_gold
from tagdrift.research.origins import Origin
from tagdrift.research.periods import Period
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.distances import SIGNIFICANT
from tagdrift.trends.options import VectorMethod
from tagdrift.trends.ranking import rank

HEADER = [
    *("Method", "rho", "Shuffled", "rho, with chance left in", "Shuffled", "Accuracy"),
    *("Halves: raw p under 0.05", "Corrected", "Places of swapped words", "CPU seconds"),
]
METHODS = [*get_args(VectorMethod), "procrustes", "cca", "bernoulli", "grammar"]
PAIRS_OF_HALVES = 5
SWAPPED = [("attack_nn", "tree_nn"), ("bag_nn", "risk_nn"), ("land_nn", "word_nn")]


def remembering(known: TextSample, encode: Encode) -> Encode:
    """Takes the sample's vectors where it can, so that a control encodes only what is new."""
    vectors = dict(zip(known.usages["text", "start"].rows(), known.encoded("context"), strict=True))

    def look_up(usages: pl.DataFrame, reading: ModelOutput) -> np.ndarray:
        keys = usages["text", "start"].rows()
        new = usages.filter(pl.Series([key not in vectors for key in keys]))
        if new.height:
            vectors.update(zip(new["text", "start"].rows(), encode(new, reading), strict=True))
        return np.array([vectors[key] for key in keys])

    return look_up


def regrouped(
    sample: TextSample, usages: pl.DataFrame, texts: pl.DataFrame, seed: int
) -> TextSample:
    """With each word's usages, and the texts, dealt at random to two periods."""
    side = pl.int_range(pl.len()).shuffle(seed) % 2
    dealt = texts.with_columns(period=side)
    periods = [Period(str(n), dealt.filter(period=n).drop("period")) for n in (EARLIER, LATER)]
    usages = usages.with_columns(period=side.over("word"))
    return TextSample.of_usages(periods, list(sample.rows), usages, sample.options, sample.encode)


def shuffled(sample: TextSample, seed: int) -> TextSample:
    texts = pl.concat(period.texts for period in sample.periods)
    return regrouped(sample, sample.usages, texts, seed)


def halves(sample: TextSample, seed: int) -> TextSample:
    period = EARLIER if seed % 2 else LATER
    usages = sample.usages.filter(period=period)
    return regrouped(sample, usages, sample.periods[period].texts, seed)


def with_swap(sample: TextSample, pair: tuple[str, str]) -> TextSample:
    """In the later period each of two words stands where the other did."""
    other = dict(zip(pair, reversed(pair), strict=True))
    word, text = pl.col("word").replace(other), pl.col("text")
    form = word.replace_strict(dict(sample.usages.select("word", form=commonest_form()).rows()))
    is_swapped = pl.col("word").is_in(pair) & (pl.col("period") == LATER)
    swapped = sample.usages.filter(is_swapped).with_columns(
        word,
        text=text.str.head("start") + form + text.str.slice("end"),
        end=pl.col("start") + form.str.len_chars(),
    )
    usages = pl.concat([sample.usages.filter(~is_swapped), swapped])
    earlier, later = sample.periods
    later = Period(later.name, later.texts.with_columns(text.str.replace_many(other)))
    return TextSample.of_usages(
        [earlier, later], list(sample.rows), usages, sample.options, sample.encode
    )


def rho_shuffled(sample: TextSample, scorer: Scorer, gold: pl.DataFrame, shuffles: int) -> str:
    rankings = (rank(shuffled(sample, seed), scorer) for seed in range(shuffles))
    rhos = [agreement(ranking, gold).rho.value for ranking in rankings]
    return f"{np.mean(rhos):.2f} ± {sem(rhos):.2f}"


def figures(sample: TextSample, scorer: Scorer, gold: pl.DataFrame, shuffles: int) -> Iterator[str]:
    with stopwatch() as elapsed:
        ranking = rank(sample, scorer)
    found, seeds = agreement(ranking, gold), range(PAIRS_OF_HALVES)
    yield "{:.3f} ({:.2f} to {:.2f})".format(*found.rho)
    if ranking["p_value"].count() and not isinstance(scorer, AlignedWord2Vec):
        whole = replace(sample, options=sample.options.model_copy(update={"less_chance": False}))
        yield rho_shuffled(sample, scorer, gold, shuffles)
        yield f"{agreement(rank(whole, scorer), gold).rho.value:.3f}"
        yield rho_shuffled(whole, scorer, gold, shuffles)
    else:
        yield from [""] * 3
    yield f"{found.accuracy:.2f}" if found.accuracy is not None else ""
    if ranking["p_value"].count():
        unchanged = pl.concat(rank(halves(sample, seed), scorer) for seed in seeds)
        yield f"{(unchanged['raw_p_value'] < SIGNIFICANT).mean():.1%}"
        yield f"{(unchanged['p_value'] < SIGNIFICANT).sum()} of {unchanged.height}"
        pairs = [pair for pair in SWAPPED if set(pair) <= set(sample.rows)]
        orders = [rank(with_swap(halves(sample, 0), pair), scorer)["word"] for pair in pairs]
        places = (
            sorted(order.index_of(w) + 1 for w in pair)
            for order, pair in zip(orders, pairs, strict=True)
        )
        yield "; ".join(f"{first}, {second}" for first, second in places)
    else:
        yield from [""] * 3
    yield f"{elapsed.cpu_seconds:.1f}"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workspace", type=Workspace.at, default="change-benchmark")
    parser.add_argument("--methods", type=some_of(SCORERS), default=METHODS)
    parser.add_argument("--model")
    parser.add_argument("--shuffles", type=int, default=20)


def run(
    folder: Path, workspace: Workspace, methods: list[str], model: str | None, shuffles: int
) -> None:
    workspace = workspace.overriding("change", model=model)
    workspace.create()
    options, path = workspace.settings.change, folder / "usages.jsonl.gz"
    origins = [Origin(path.name, path)]
    analysis = Analysis(WorkspaceState(workspace), "words", origins, options.method)
    sample = marked_sample(workspace, path, [], stored_encoder(analysis))
    scorers = {name: SCORERS[name] for name in methods}
    if any(isinstance(scorer, Contextual) for scorer in scorers.values()):
        with stopwatch() as elapsed:
            pin = pin_transformer(workspace, options.model, options.max_tokens)
            encode = partial(encode_usages, pin, options.layers, workspace.settings.device)
            sample = replace(sample, encode=remembering(sample, encode))
        print(f"{sample.usages.height:,} usages: {elapsed.cpu_seconds:.0f} CPU seconds\n")
    gold = read_gold(folder / "gold.tsv", "utf-8")
    rows = ([f"`{name}`", *figures(sample, scorers[name], gold, shuffles)] for name in methods)
    print_table(HEADER, rows)
