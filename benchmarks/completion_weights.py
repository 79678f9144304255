"""Fits the weights that completion is shipped with, and writes them into the package.

Each file is Parquet with `id`, `created_at`, `author` and `text`. It needs torch.
"""

from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.results import print_table
from tagdrift.evaluation.completion import Keystrokes
from tagdrift.methods.completion.candidates import SHORTLIST, Shortlists
from tagdrift.methods.completion.model import WEIGHTS
from tagdrift.methods.cutoffs import DAILY, LIVE, WEEKLY
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.methods.ranker.state.tokens import word_lists
from tagdrift.posts.filter import filter_week
from tagdrift.posts.hashtags import find_hashtags, with_keys
from tagdrift.posts.options import FilterOptions
from tagdrift.posts.schema import POST, week_of
from tagdrift.sources.cells import unescaped

LETTERS = 0, 1, 1, 1, 2, 2, 3  # typed, in turn
UNITS, EPOCHS = 48, 8
SMALL_CORPORA, THEIR_POSTS = 30, 250  # runs of a file's posts that stand for new workspaces

Examples = tuple[np.ndarray, np.ndarray, np.ndarray]  # features; matches and the right one's place


def filtered(file: Path) -> pl.DataFrame:
    rows = pl.read_parquet(file).with_columns(author_id=pl.lit(None, pl.String))
    rows = rows.with_columns(text=unescaped(rows["text"]), week=week_of()).sort("created_at")
    rows = with_keys(rows.with_columns(spellings=find_hashtags(pl.col("text"))))
    weeks = rows.filter(pl.col("hashtags").list.len() > 0).partition_by("week")
    posts = pl.concat(filter_week(week.select(*POST), FilterOptions())[0] for week in weeks)
    return posts.with_columns(word_lists(posts["written"]))


def described(posts: pl.DataFrame, most: int) -> Iterator[tuple[list[str], Examples]]:
    """Some queries lose their author or their text, and some get a stale view."""
    state = FeatureState()
    state.append(posts, np.ones((posts.height, 1), np.float32))
    asked = Keystrokes.of(posts, posts["written"], most).posts
    author, text, stale = map(pl.Series, np.random.default_rng(0).random((3, asked.height)))
    asked = asked.with_columns(
        author=pl.when(author > 0.2).then("author"),
        text=pl.when(text > 0.05).then("text").otherwise(pl.lit("")),
        cutoff=pl.when(stale < 0.1).then(WEEKLY).when(stale < 0.15).then(DAILY).otherwise(LIVE),
    )
    for turn, letters in enumerate(LETTERS):
        test = Keystrokes(asked[turn :: len(LETTERS)]).with_a_past(state)
        batch = TextBatch(state, test.posts)
        matches = Shortlists(batch, test.matches(batch, letters), [SHORTLIST] * batch.size)
        pairs, features = matches.pairs, matches.features()
        meant = np.array([state.hashtags.numbers.get(name, -1) for name in test.posts["hashtag"]])
        right, found = np.full(batch.size, SHORTLIST), pairs.hashtags == meant[pairs.queries]
        right[pairs.queries[found]] = np.flatnonzero(found) - pairs.starts[pairs.queries[found]]
        table, counts = np.array([*features.values()], np.float32).T, np.diff(pairs.starts)
        yield list(features), (table, counts[counts > 0], right[counts > 0])


def fitted(table: np.ndarray, counts: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
    """By a softmax over each query's matches and one more choice, of score 0: none of them."""
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    sizes = np.abs(table[:: 1 + len(table) // 200_000].T)
    scales = np.array([np.median(size[size > 0]) / 20 for size in sizes], np.float32)
    table = np.arcsinh(table / scales)
    means, spreads = table.mean(axis=0, dtype=float), table.std(axis=0, dtype=float) + 1e-6
    inputs = torch.from_numpy((table - means.astype(np.float32)) / spreads.astype(np.float32))
    places, firsts = np.arange(SHORTLIST), (counts.cumsum() - counts)[:, None]
    rows = torch.from_numpy(firsts + np.minimum(places, counts[:, None] - 1))
    is_padding, targets = torch.from_numpy(places >= counts[:, None]), torch.from_numpy(right)

    first, last = torch.nn.Linear(len(scales), UNITS), torch.nn.Linear(UNITS, 1)
    optimiser = torch.optim.AdamW([*first.parameters(), *last.parameters()], weight_decay=0.03)
    steps = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(counts)).split(256)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, len(steps))
    for batch in steps:
        scores = last(first(inputs[rows[batch]]).relu())[..., 0]
        scores = torch.nn.functional.pad(scores.masked_fill(is_padding[batch], -1e9), (0, 1))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(scores, targets[batch]).backward()
        optimiser.step()
        schedule.step()
    hidden, biases, output, bias = (
        values.detach().numpy() for layer in (first, last) for values in layer.parameters()
    )
    hidden = hidden / spreads
    return [np.column_stack([scales, hidden.T]), biases - hidden @ means, np.append(output, bias)]


def as_toml(
    names: list[str], by_feature: np.ndarray, biases: np.ndarray, output: np.ndarray
) -> str:
    def line(name: str, values: np.ndarray) -> str:
        return f'"{name}" = [{", ".join(f"{value:.4g}" for value in values)}]\n'

    return (
        "# Made by `python -m benchmarks completion_weights`.\n"
        f"{line('biases', biases)}{line('output', output)}\n"
        "# Each one's scale, and then its weight in each unit.\n"
        f"[features]\n{''.join(map(line, names, by_feature))}"
    )


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--most", type=int, default=70_000, help="posts of each file")


def run(files: list[Path], most: int) -> None:
    found = []
    for posts in map(filtered, files):
        firsts = np.linspace(0, posts.height - THEIR_POSTS, SMALL_CORPORA).astype(int)
        corpora = [posts, *(posts.slice(first, THEIR_POSTS) for first in firsts)]
        found += (examples for corpus in corpora for examples in described(corpus, most))
    names, examples = zip(*found, strict=True)
    table, counts, right = map(np.concatenate, zip(*examples, strict=True))
    Path(str(WEIGHTS)).write_text(as_toml(names[0], *fitted(table, counts, right)))
    print_table(["Queries", "Matches"], [[f"{len(counts):,}", f"{len(table):,}"]])
