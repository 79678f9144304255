"""Recall@5 of the learned ranker's rivals, and of its feature groups, on a built workspace.

`rivals` and `tune` need fastText: `uv run --with fasttext-wheel python -m benchmarks rankers`.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean

import numpy as np
import polars as pl

from benchmarks.arguments import add_built_workspace
from benchmarks.peers.author_habits import AuthorHabits
from benchmarks.peers.fasttext_model import FastText
from benchmarks.results import print_table
from benchmarks.timing import stopwatch
from tagdrift.evaluation.evaluator import evaluate, metrics, outcomes, sample_by_id
from tagdrift.evaluation.options import HEADLINE
from tagdrift.methods.interface import History, Predictor, Queries
from tagdrift.methods.linear import Linear
from tagdrift.methods.options import LearnedOptions, LinearOptions
from tagdrift.methods.ranker.candidates import FeatureExtractor
from tagdrift.methods.ranker.features.state import FeatureState
from tagdrift.methods.ranker.model import RankerModel, training_examples
from tagdrift.methods.ranking import fit
from tagdrift.pipeline.history import history_of
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.windows import last_weeks, window_before
from tagdrift.storage.tables import load_posts, load_vectors
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

Entrant = tuple[int, Callable[[History], Predictor]]  # the weeks that it takes, and its fitting

LEARNED = LearnedOptions()
OF_AUTHORS = ("own_posts", "habits", "peers")

# The best of `tune` on congress-2020.
FASTTEXT = {"weeks": 26, "loss": "hs", "dim": 64, "epoch": 25, "lr": 0.2}
HABITS = {"half_life": 30, "everyone": 0.003}


def fasttext(weeks: int, **parameters: object) -> Entrant:
    return weeks, partial(FastText, **parameters)


def linear(history: History) -> Predictor:
    options, posts = LinearOptions(), history.posts
    return Linear.fit(posts[sample_by_id(posts, options.max_posts)], options)


def rivals() -> dict[str, Entrant]:
    return {
        "the author's habits": (LEARNED.weeks, partial(AuthorHabits, **HABITS)),
        "`linear`": (LEARNED.weeks, linear),
        "fastText": fasttext(**FASTTEXT),
        "fastText, with the author": fasttext(**FASTTEXT, author=True),
    }


def trials() -> dict[str, Entrant]:
    habits = [{"half_life": d, "everyone": e} for d in (7, 14, 30, 60) for e in (0.003, 0.01, 0.03)]
    # Over 26 weeks, only the hierarchical softmax ends in seconds.
    flat = {"weeks": 3, "dim": 32, "epoch": 25, "lr": 1.0}
    tree = {"weeks": LEARNED.weeks, "loss": "hs", "dim": 64, "epoch": 25, "lr": 0.5}
    settings = [
        *(flat | change for change in ({}, {"lr": 0.5}, {"lr": 2.0}, {"epoch": 50}, {"dim": 64})),
        *(
            flat | change
            for change in ({"wordNgrams": 2}, {"weeks": 6}, {"loss": "ova", "lr": 0.5})
        ),
        *(tree | change for change in ({}, {"lr": 0.2}, {"epoch": 50}, {"dim": 128})),
        *(tree | change for change in ({"wordNgrams": 2}, {"weeks": 12})),
        *(tree | change for change in ({"lr": 0.1}, {"lr": 0.2, "epoch": 12})),
        tree | {"lr": 0.2, "wordNgrams": 2},
    ]
    return {
        **{f"habits {trial}": (LEARNED.weeks, partial(AuthorHabits, **trial)) for trial in habits},
        **{f"fastText {trial}": fasttext(**trial) for trial in settings},
    }


def scores(
    state: WorkspaceState, weeks: list[Week], entrants: dict[str, Entrant]
) -> Iterator[list[str]]:
    for name, (length, fitted) in entrants.items():
        recalls = []
        with stopwatch() as elapsed:
            for week in weeks:
                history = history_of(state, *last_weeks(state, week, length))
                recalls.append(evaluate(fitted(history), history, *test_set(state, week))[HEADLINE])
        seconds = elapsed.cpu_seconds / len(weeks)
        yield [name, f"{100 * fmean(recalls):.1f}", f"{seconds:.1f}"]


def evidence(state: WorkspaceState, weeks: list[Week]) -> Iterator[list[str]]:
    found = [dict(ablations(state, week)) for week in weeks]
    for name in found[0]:
        recalls = 100 * np.mean([of_week[name] for of_week in found], axis=0)
        yield [name, *(f"{recall:.2f}" for recall in recalls)]


def ablations(state: WorkspaceState, week: Week) -> Iterator[tuple[str, list[float]]]:
    """The model is fitted again without some feature groups. The candidates stay the same."""
    history = history_of(state, *window_before(state, week, LEARNED))
    features, (posts, vectors) = FeatureState(history), test_set(state, week)
    examples, queries = training_examples(features, LEARNED), Queries.of(posts, vectors)
    variants = queries, queries.anonymous()
    extractor = FeatureExtractor(features, LEARNED.evidence, LEARNED.neighbours)
    described = [extractor.map_batches(asked, lambda batch: batch) for asked in variants]

    def recall(predicted: pl.DataFrame) -> float:
        best = predicted.sort("query", "score", descending=[False, True], maintain_order=True)
        return metrics(outcomes(best, posts["hashtags"], features.names))[HEADLINE]

    groups = [(), *((name,) for name in LEARNED.evidence), ("meaning", "wording", "recent")]
    for group in groups:
        kept = [
            n for n, name in enumerate(examples.feature_names) if name.split(".")[0] not in group
        ]
        feature_names = [examples.feature_names[place] for place in kept]
        probabilities = RankerModel.fit(
            examples.features[:, kept], examples.is_used, feature_names
        ).probabilities
        scored = (
            pl.concat(
                batch.pairs.with_columns(score=probabilities(batch.features[:, kept]))
                for batch in batches
            )
            for batches in described
        )
        yield ", ".join(group) or "nothing", list(map(recall, scored))

    for group in (("own_posts",), ("recent",), OF_AUTHORS):
        others = tuple(name for name in LEARNED.evidence if name not in group)
        without = fit(LearnedOptions(evidence=others), history)
        predicted = (without.predict(asked, 5) for asked in variants)
        yield f"{', '.join(group)}, with their candidates", list(map(recall, predicted))
    is_used = pl.col("hashtag").is_in(pl.col("truth"))
    pairs = (pl.concat(batch.pairs for batch in batches) for batches in described)
    perfect = (table.with_columns(truth=posts["hashtags"][table["query"]]) for table in pairs)
    yield (
        "(a perfect order)",
        [recall(table.select("query", "hashtag", score=is_used)) for table in perfect],
    )


def test_set(state: WorkspaceState, week: Week) -> tuple[pl.DataFrame, np.ndarray]:
    stored = state.workspace.week(week), INDEX.result(state, week)
    posts = load_posts(*stored)
    sample = sample_by_id(posts, state.settings.evaluation.max_posts)
    return posts[sample], load_vectors(*stored)[sample]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("part", choices=["rivals", "tune", "evidence"])
    add_built_workspace(parser)
    parser.add_argument("--every", type=int, default=4, help="test on every nth week")


def run(part: str, workspace: Workspace, every: int) -> None:
    state = WorkspaceState(workspace)
    weeks = state.started_weeks[every - 1 :: every]
    if part == "evidence":
        print_table(["Left out", "With the author", "Text alone"], evidence(state, weeks))
    else:
        entrants = rivals() if part == "rivals" else trials()
        print_table(["Method", "Recall@5", "CPU seconds a week"], scores(state, weeks, entrants))
