"""Recall@5 of the learned ranker's rivals and feature groups, and its misses, in a workspace.

`rivals` and `tune` need fastText: `uv run --with fasttext-wheel python -m benchmarks rankers`.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Collection, Iterator
from functools import partial
from statistics import fmean

import numpy as np
import polars as pl

from benchmarks.arguments import add_built_workspace
from benchmarks.peers.author_habits import AuthorHabits
from benchmarks.peers.fasttext_model import FastText
from benchmarks.results import print_table
from benchmarks.timing import stopwatch
from tagdrift.evaluation.evaluator import EvaluationSet, WrittenOut, evaluate, metrics, outcomes
from tagdrift.evaluation.options import HEADLINE
from tagdrift.methods.cutoffs import DAILY, LIVE, WEEKLY
from tagdrift.methods.interface import Drafts, History, Predictor, as_predictions, days_of
from tagdrift.methods.linear import Linear
from tagdrift.methods.options import KNN, LearnedOptions, LinearOptions
from tagdrift.methods.ranker.candidates import Candidates, FeatureExtractor
from tagdrift.methods.ranker.model import LearnedRanker, RankerModel
from tagdrift.methods.ranking import learn
from tagdrift.pipeline.descriptions import describing
from tagdrift.pipeline.history import history_before, history_of, posts_of
from tagdrift.pipeline.stages.draft import drafts_in
from tagdrift.pipeline.stages.fit import ranker_through, training_examples
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.windows import last_weeks, window_before
from tagdrift.posts.sampling import fair_sample, sample_by_id
from tagdrift.storage.tables import load_posts, load_vectors
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

Entrant = tuple[int, Callable[[History], Predictor]]  # the weeks that it takes, and its fitting

LEARNED = LearnedOptions()
OF_NEIGHBOURS = ("meaning", "wording", "recent", "latest")
OF_SPELLING = ("spelling", "letters")
OF_AUTHORS = ("own_posts", "habits", "likely_author")
TESTS = ("With the author", "Text alone", "Daily", "Live", "Written out")
FATES = ("Found", "Never used before", "No candidate", "Ranked too low")
PERFECT = "(a perfect order)"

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
    found = [ablations(state, week) for week in weeks]
    for name in found[0]:
        recalls = 100 * np.nanmean([of_week[name] for of_week in found], axis=0)
        yield [name, *(f"{recall:.2f}" for recall in recalls)]


def ablations(state: WorkspaceState, week: Week) -> dict[str, list[float]]:
    """By what the model is fitted again without: its recall in each of `TESTS`."""
    options, tests = state.methods[KNN], tests_of(state, week)
    previous = window_before(state, week, options)[-1]
    examples = pl.concat(filter(len, training_examples(state, previous)))
    left_out = [(), *zip(options.evidence), OF_NEIGHBOURS, OF_SPELLING, OF_AUTHORS]
    models = {", ".join(groups) or "nothing": without(groups, examples) for groups in left_out}
    with describing(state, week) as extractor:
        by_test = [with_the_same_candidates(extractor, models, test) for test in tests]
        recalls = {name: [found[name] for found in by_test] for name in [*models, PERFECT]}

        earlier = history_before(state, week, options)
        drafts = {other: drafts_of(state, other) for other in window_before(state, week, options)}
        for groups in (("own_posts",), ("recent",), OF_AUTHORS):
            others = tuple(name for name in options.evidence if name not in groups)
            model = learn(options.model_copy(update={"evidence": others}), earlier, drafts)
            ranker = LearnedRanker(extractor, model)
            recalls[f"{', '.join(groups)}, with their candidates"] = [
                recall_of(ranker.predict(test.queries, 5), test) for test in tests
            ]
    return recalls


def misses(state: WorkspaceState, weeks: list[Week]) -> Iterator[list[str]]:
    lost = 100 * np.nanmean([where_lost(state, week) for week in weeks], axis=0)
    for test, shares in zip(TESTS, lost, strict=True):
        yield [test, *(f"{share:.1f}" for share in shares)]


def where_lost(state: WorkspaceState, week: Week) -> list[list[float]]:
    """For each of `TESTS`, the shares of `FATES`."""
    model = ranker_through(state, window_before(state, week, state.methods[KNN])[-1])
    with describing(state, week) as extractor:
        return [
            fates(LearnedRanker(extractor, model), extractor, test)
            for test in tests_of(state, week)
        ]


def fates(ranker: LearnedRanker, extractor: FeatureExtractor, test: EvaluationSet) -> list[float]:
    if not len(test.queries):
        return [np.nan] * len(FATES)
    known, used = extractor.state.hashtags, test.truth.explode()
    found = outcomes(ranker.predict(test.queries, 1_000), test.truth, used)
    cutoffs = extractor.state.posts_before(days_of(test.queries.posts, "cutoff"))
    numbers = np.array([known.numbers.get(name, len(known)) for name in used])
    is_seen = pl.Series(numbers < known.count_before(cutoffs)[found["query"]])
    rank = pl.col("rank").fill_null(0)
    kinds = rank.is_between(1, 5), (rank == 0) & ~is_seen, (rank == 0) & is_seen, rank > 5
    shares = found.select("query", **dict(zip(FATES, kinds, strict=True))).group_by("query").mean()
    return list(shares.select(FATES).mean().row(0))


def without(groups: Collection[str], examples: pl.DataFrame) -> RankerModel:
    dropped = [name for name in examples.columns if name.partition(".")[0] in groups]
    return RankerModel.fit([examples.drop(dropped)])


def with_the_same_candidates(
    extractor: FeatureExtractor, models: dict[str, RankerModel], test: EvaluationSet
) -> dict[str, float]:
    def scored(found: Candidates) -> pl.DataFrame:
        groups = [name.partition(".")[0] for name in found.feature_names]
        scores = {
            name: model.probabilities(found.features[np.isin(groups, model.groups)])
            for name, model in models.items()
        }
        pairs = as_predictions(
            found.queries, found.names(np.arange(len(found.queries))), scores["nothing"]
        )
        is_used = pl.col("hashtag").is_in(test.truth[found.queries]).alias(PERFECT)
        return pairs.with_columns(is_used, **scores)

    if not (batches := extractor.map_batches(test.queries, extractor.options.evidence, scored)):
        return dict.fromkeys([*models, PERFECT], np.nan)
    pairs = pl.concat(batches)
    orders = {
        name: pairs.sort("query", name, descending=[False, True], maintain_order=True)
        .unique(["query", "hashtag"], keep="first", maintain_order=True)
        .select("query", "hashtag")
        for name in [*models, PERFECT]
    }
    return {name: recall_of(order, test) for name, order in orders.items()}


def recall_of(predicted: pl.DataFrame, test: EvaluationSet) -> float:
    if not len(test.queries):
        return np.nan
    return metrics(outcomes(predicted, test.truth, predicted["hashtag"].unique()))[HEADLINE]


def tests_of(state: WorkspaceState, week: Week) -> list[EvaluationSet]:
    """As `TESTS` names them."""
    holes = EvaluationSet.of(*test_set(state, week))
    limit = state.settings.evaluation.max_posts
    written = WrittenOut.among(posts_of(state, week), drafts_of(state, week), limit)
    weekly = holes.queries.as_of(WEEKLY)
    asked = weekly, weekly.anonymous(), *map(holes.queries.as_of, (DAILY, LIVE))
    return [
        *(EvaluationSet(queries, holes.truth) for queries in asked),
        EvaluationSet(written.queries.as_of(WEEKLY), written.truth),
    ]


def drafts_of(state: WorkspaceState, week: Week) -> Drafts:
    return drafts_in(state, week, INDEX.result(state, week).files["posts"])


def test_set(state: WorkspaceState, week: Week) -> tuple[pl.DataFrame, np.ndarray]:
    stored = state.workspace.week(week), INDEX.result(state, week)
    posts = load_posts(*stored)
    sample = fair_sample(posts, state.settings.evaluation.max_posts)
    return posts[sample], load_vectors(*stored)[sample]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("part", choices=["rivals", "tune", "evidence", "misses"])
    add_built_workspace(parser)
    parser.add_argument("--every", type=int, default=4, help="test on every nth week")


def run(part: str, workspace: Workspace, every: int) -> None:
    state = WorkspaceState(workspace)
    weeks = state.started_weeks[every - 1 :: every]
    if part == "evidence":
        print_table(["Left out", *TESTS], evidence(state, weeks))
    elif part == "misses":
        print_table(["", *FATES], misses(state, weeks))
    else:
        entrants = rivals() if part == "rivals" else trials()
        print_table(["Method", "Recall@5", "CPU seconds a week"], scores(state, weeks, entrants))
