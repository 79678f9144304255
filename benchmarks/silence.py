"""How many off-topic posts get no suggestion, and what that costs the posts that are on topic.

A case is a built workspace, and a Parquet file whose column `text` is off its topics.
`report` measures the default rule. `fit` prints weights for it, and with several cases also
measures each under the weights of those that have another file.
"""

from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks.replay import Replay, recall, replays
from benchmarks.results import print_table
from tagdrift.methods.cutoffs import LIVE
from tagdrift.methods.interface import Queries
from tagdrift.methods.offers.accounts import are_habits
from tagdrift.methods.offers.forms import are_spelt, letters_of
from tagdrift.methods.offers.offer import Offer, number_offers
from tagdrift.methods.offers.relevance import WEIGHTS, chances_of
from tagdrift.methods.offers.silence import Silence
from tagdrift.methods.options import LearnedOptions
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.pipeline.history import history_in_memory
from tagdrift.posts.hashtags import has_word, without_hashtags
from tagdrift.serving.answering import Answerer
from tagdrift.settings.schema import Settings
from tagdrift.sources.cells import unescaped
from tagdrift.storage.workspace import Workspace

FORMS = "whole", "four words"
SMALL = 100  # posts of a new workspace, which has no model. The second half are asked about
COLUMNS = [f"{what}, {form}" for form in FORMS for what in ("Silent off topic", "Recall kept")]


@lru_cache
def texts_of(file: Path) -> pl.Series:
    texts = unescaped(pl.read_parquet(file, columns=["text"])["text"]).to_frame("text")
    return texts.select(without_hashtags(pl.col("text"))).filter(has_word(pl.col("text")))["text"]


def asked(posts: pl.DataFrame, file: Path) -> Iterator[pl.DataFrame]:
    """As `COLUMNS` has them. An off-topic text takes the place of a real post's own."""
    others = texts_of(file).sample(posts.height, seed=posts["created_at"][0].toordinal())
    for text in (pl.col("text"), pl.col("text").str.split(" ").list.head(4).list.join(" ")):
        yield posts.with_columns(text=others).with_columns(text)
        yield posts.with_columns(text)


def anonymous(posts: pl.DataFrame) -> pl.DataFrame:
    return posts.with_columns(author=pl.lit(None, pl.String), author_id=pl.lit(None, pl.String))


def measured(replay: Replay, posts: pl.DataFrame, file: Path) -> list[float]:
    """The recall that is kept is a share of that with a `min_score` of 0."""
    figures = []
    for number, form in enumerate(asked(posts, file)):
        answers = replay.ask(form)
        if number % 2:
            plain = replay.ask(form, min_score=0)
            figures.append(
                100 * recall(answers, form["hashtags"]) / recall(plain, form["hashtags"])
            )
        else:
            figures.append(100 * np.mean([not found for found in answers]))
    return figures


@dataclass(frozen=True)
class Trial:
    """Posts of one of `COLUMNS`, with all that the rule goes by."""

    signs: dict[str, np.ndarray]
    ranked: list[list[Offer]]
    truth: pl.Series
    column: int
    is_small: bool

    def recalls(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Or for off-topic posts, whether each gets no suggestion."""
        shown = self.ranked
        if weights is not None:
            signs = self.signs
            texts = chances_of(signs, named(weights)), signs["spoken_words"], signs["is_begun"] > 0
            shown = [
                Silence(chance, words, not self.is_small, is_begun).worth_showing(found)
                for found, chance, words, is_begun in zip(shown, *texts, strict=True)
            ]
        if not self.column % 2:
            return np.array([not found for found in shown])
        pairs = zip(shown, self.truth.to_list(), strict=True)
        return np.array(
            [sum(one.key in used for one in found) / len(used) for found, used in pairs]
        )


def trials(replay: Replay, file: Path) -> Iterator[Trial]:
    """Half of the posts lose their author."""
    history, encoder = replay.answerer.history, replay.answerer.encoder
    vectors = history.search.vectors(np.arange(history.posts.height)[-SMALL:]).astype(np.float16)
    new = history_in_memory(history.posts[-SMALL:], [vectors], Settings())
    small = Answerer(new, LearnedOptions(), None, encoder), new.posts[SMALL // 2 :]
    for answerer, posts in ((replay.answerer, replay.posts), small):
        for column, form in enumerate(asked(pl.concat([posts[::2], anonymous(posts[1::2])]), file)):
            form, ranked = form.with_columns(cutoff=LIVE), [[] for _ in range(form.height)]
            queries = Queries.of(form, encoder.encode(form["text"].to_list()))
            for query, key, score in answerer.ranker.predict(queries, 5).iter_rows():
                ranked[query].append(Offer(query, key, score))
            batch = TextBatch(answerer.state, form)
            offers = [offer for found in ranked for offer in found]
            number_offers(batch, offers)
            facts = are_spelt(batch, offers, letters_of(offers)), are_habits(batch, offers)
            for offer, *found in zip(offers, *facts, strict=True):
                offer.is_spelt, offer.is_habit = found
            signs = answerer.relevance.signs(batch, queries.vectors, ranked)
            yield Trial(signs, ranked, form["hashtags"], column, answerer is small[0])


def fitted(cases: list[list[Trial]]) -> np.ndarray:
    """By logistic regression. An on-topic post weighs what silence would lose of it."""
    signs, is_on, weights = [], [], []
    for case in cases:
        for trial in case:
            weight = trial.recalls() if trial.column % 2 else np.ones(len(trial.ranked))
            share = (0.3 if trial.is_small else 1) * (2 if trial.column == 3 else 1) / len(case)
            weights.append(share * weight / max(weight.sum(), 1))
            signs.append(np.column_stack([trial.signs[name] for name in WEIGHTS]))
            is_on.append(np.full(len(weight), trial.column % 2))
    signs, is_on, weights = map(np.concatenate, (signs, is_on, weights))
    found = np.zeros(len(WEIGHTS))
    for _ in range(20):  # Newton's steps
        chances = expit(signs @ found)
        curvature = (signs.T * weights * chances * (1 - chances)) @ signs
        found -= np.linalg.solve(curvature, signs.T @ (weights * (chances - is_on)))
    return found


def named(weights: np.ndarray) -> dict[str, float]:
    return dict(zip(WEIGHTS, weights.tolist(), strict=True))


def figures_of(case: list[Trial], weights: np.ndarray) -> list[float]:
    def figure(column: int) -> float:
        chosen = [trial for trial in case if trial.column == column]
        kept = np.concatenate([trial.recalls(weights) for trial in chosen]).mean()
        every = np.concatenate([trial.recalls() for trial in chosen]).mean() if column % 2 else 1
        return 100 * kept / every

    return list(map(figure, range(len(COLUMNS))))


def crossed(cases: dict[tuple[Path, Path], list[Trial]]) -> Iterator[list[str]]:
    for (root, file), case in cases.items():
        if others := [other for (_, its_file), other in cases.items() if its_file != file]:
            for is_small, size in enumerate(("", f", {SMALL} posts")):
                chosen = [trial for trial in case if trial.is_small == is_small]
                yield row(f"{root.name}{size}", figures_of(chosen, fitted(others)))


def row(name: str, figures: list[float]) -> list[str]:
    return [name, *(f"{figure:.1f}" for figure in figures)]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("part", choices=["report", "fit"])
    parser.add_argument("paths", type=Path, nargs="+", metavar="WORKSPACE FILE")
    parser.add_argument("--every", type=int, default=4, help="test on every nth week")
    parser.add_argument("--posts", type=int, default=300, help="of each week")


def run(part: str, paths: list[Path], every: int, posts: int) -> None:
    cases = {
        (root, file): replays(Workspace.open(root), every, posts)
        for root, file in zip(paths[::2], paths[1::2], strict=True)
    }
    if part == "fit":
        found = {
            case: [trial for replay in weeks for trial in trials(replay, case[1])]
            for case, weeks in cases.items()
        }
        print(named(fitted([*found.values()]).round(2)))
        print_table(["Under the others' weights", *COLUMNS], crossed(found))
        return
    for (root, file), weeks in cases.items():
        by_week = [
            [measured(week, form, file) for form in (week.posts, anonymous(week.posts))]
            for week in weeks
        ]
        rows = map(row, ("With the author", "Text alone"), np.mean(by_week, axis=0))
        print_table([root.name, *COLUMNS], rows)
