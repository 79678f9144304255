"""Scoring completion: one hashtag of each post, from its first letters and the text before it."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from tagdrift.evaluation.options import CUTOFFS
from tagdrift.methods.completion.candidates import Shortlists
from tagdrift.methods.completion.matching import starting_with
from tagdrift.methods.completion.model import best_of
from tagdrift.methods.cutoffs import LIVE
from tagdrift.methods.interface import as_predictions, days_of
from tagdrift.methods.ranker.compiled import Places, places, run_numbers, starts_of
from tagdrift.methods.ranker.features.tables import tally
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.methods.ranker.state.tokens import hashtag_letters
from tagdrift.methods.ranker.state.uses import HALF_LIVES
from tagdrift.methods.ranker.state.vectors import FAR, highest
from tagdrift.posts.hashtags import cleaned_texts
from tagdrift.posts.sampling import draws, fair_sample, id_hashes

LETTERS = {1: "one_letter", 2: "two_letters"}

_POSTS = 500
_OWN_POSTS, _OWN_HALF_LIFE = 192, 14  # days
_TRENDING = 2  # the place among `HALF_LIVES` of a day and a half


@dataclass(frozen=True)
class Keystrokes:
    """Posts as they stood when one of their hashtags was begun, less their other hashtags."""

    posts: pl.DataFrame  # with that `hashtag`, and a live `cutoff`

    @classmethod
    def of(cls, posts: pl.DataFrame, written: pl.Series, limit: int = _POSTS) -> Self:
        sample = fair_sample(posts, limit)
        posts = posts[sample]
        place = (draws(id_hashes(posts), 6) * posts["hashtags"].list.len().to_numpy()).astype(int)
        meant = posts["hashtags"].list.get(pl.Series(place))
        spellings = posts["spellings"].list.get(pl.Series(place))
        texts = [*map(_text_before, written.gather(sample), spellings)]
        before = posts.with_columns(text=pl.Series(texts, dtype=pl.String))
        return cls(posts.with_columns(cleaned_texts(before), hashtag=meant, cutoff=LIVE))

    def with_a_past(self, state: FeatureState) -> Self:
        return type(self)(self.posts.filter(state.posts_before(days_of(self.posts, "cutoff")) > 0))

    def matches(self, batch: TextBatch, letters: int) -> list[Places]:
        hashtags, meant = batch.state.hashtags, hashtag_letters(self.posts["hashtag"])
        known = hashtags.count_before(batch.cutoffs).tolist()
        return [
            starting_with(hashtags, meant[row][:letters], known[row]) for row in range(batch.size)
        ]

    def shares_right(self, predicted: pl.DataFrame) -> dict[int, float]:
        """By how many of the first completions are looked at."""
        ranked = predicted.with_columns(rank=pl.int_range(pl.len()).over("query"))
        right = ranked.filter(ranked["hashtag"] == self.posts["hashtag"].gather(ranked["query"]))
        ranks = right.group_by("query").agg(pl.col("rank").min())["rank"]
        return {k: round(int((ranks < k).sum()) / self.posts.height, 9) for k in CUTOFFS}


def _text_before(written: str, spelling: str) -> str:
    return re.split(f"(?i)[#\uff03]{re.escape(spelling)}", written, maxsplit=1)[0]


def completion_metrics(state: FeatureState, test: Keystrokes) -> dict[str, float]:
    """docs/reference/metrics.md defines them. The state holds the test's week."""
    if (test := test.with_a_past(state)).posts.is_empty():
        return {}
    batch, top, metrics = TextBatch(state, test.posts), max(CUTOFFS), {}
    for letters, name in LETTERS.items():
        found = test.matches(batch, letters)
        matches = Shortlists(batch, found, [top] * batch.size)
        best, names, scores = best_of(matches)
        completed = as_predictions(matches.pairs.queries[best], names, scores)
        for kind, predicted in {"": completed, "_by_rule": by_rule(batch, found, top)}.items():
            for k, share in test.shares_right(predicted).items():
                metrics[f"completion_at_{k}_{name}{kind}"] = share
    return metrics


def by_rule(batch: TextBatch, matches: list[Places], top: int) -> pl.DataFrame:
    """As Mastodon's composer does: the author's own hashtags, and then those that are trending."""
    state, uses, posts = batch.state, batch.state.uses, batch.own_posts.padded(_OWN_POSTS)
    own = tally(uses, posts, [np.exp2(-batch.ages(posts) / _OWN_HALF_LIFE)], is_bounded=False)
    starts, found = starts_of([*map(len, matches)]), places(np.hstack(matches))
    rows, (habit,) = run_numbers(starts), own.at(starts, found)
    last = uses.of(found, batch.cutoffs[rows]).last
    idle = batch.now[rows] - state.clock[uses.posts[last]]
    trending = np.log2(uses.totals[last, _TRENDING]) - idle / HALF_LIVES[_TRENDING]
    scores = np.full((batch.size, max(1, np.diff(starts).max())), FAR, np.float32)
    scores[rows, np.arange(len(rows)) - starts[rows]] = np.where(
        habit > 0, 2 + habit, np.arctan(trending / 100)
    )
    columns = highest(scores, top)
    best = (starts[:-1, None] + columns)[columns >= 0]
    names = [state.hashtags.names[hashtag] for hashtag in found[best].tolist()]
    return as_predictions(rows[best], names, np.zeros(len(names)))
