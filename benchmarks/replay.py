"""A built week's posts, asked about as a live server would have been."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Self

import numpy as np
import polars as pl

from tagdrift.encoders.interface import Encoder
from tagdrift.methods.options import KNN
from tagdrift.pipeline.history import history_before, posts_of
from tagdrift.pipeline.stages.encode import pinned_encoder
from tagdrift.pipeline.stages.filter import FILTER, WRITTEN
from tagdrift.pipeline.stages.fit import ranker_through
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.windows import window_before
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.posts.sampling import fair_sample
from tagdrift.serving.answering import Answerer
from tagdrift.serving.options import SuggestOptions
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.storage.tables import load_posts
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

DEFAULTS, SHARING = SuggestOptions(), SuggestOptions(share_personal=True)


class EncodingOnce:
    """The same texts are asked about under several rules."""

    def __init__(self, encoder: Encoder) -> None:
        self._encode = cache(encoder.encode)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return self._encode(tuple(texts))


@dataclass(frozen=True)
class Replay:
    answerer: Answerer  # with the previous week's model, and the week's own posts
    posts: pl.DataFrame  # a sample of the week's, with their `written` texts

    @classmethod
    def of(cls, state: WorkspaceState, week: Week, posts: int) -> Self:
        options, store = state.methods[KNN], state.workspace.week(week)
        history = history_before(state, week, options, and_its_own=True)
        model = ranker_through(state, window_before(state, week, options)[-1])
        written = load_posts(store, FILTER.result(state, week), WRITTEN, [WRITTEN])
        own = posts_of(state, week).hstack(written)
        answerer = Answerer(history, options, model, EncodingOnce(pinned_encoder(state)))
        return cls(answerer, own[fair_sample(own, posts)])

    def ask(
        self, posts: pl.DataFrame, options: SuggestOptions = DEFAULTS, **more: object
    ) -> list[list[str]]:
        """The keys that each gets a minute before its time. A column `prefix` is used too."""
        requests = [
            SuggestionRequest(
                post["text"],
                post["author"],
                post["created_at"] - timedelta(minutes=1),
                prefix=post.get("prefix"),
                **more,
            )
            for post in posts.iter_rows(named=True)
        ]
        answers = self.answerer.answer(requests, options)
        return [[hashtag_key(found.hashtag) for found in answer] for answer in answers]


def replays(workspace: Workspace, every: int, posts: int) -> Iterator[Replay]:
    state = WorkspaceState(workspace)
    return (Replay.of(state, week, posts) for week in state.started_weeks[every - 1 :: every])


def recall(answers: Sequence[list[str]], truth: pl.Series) -> float:
    shares = (
        len({*found} & {*used}) / len(used) for found, used in zip(answers, truth, strict=True)
    )
    return 100 * sum(shares) / len(answers)
