"""Hashtags for new texts."""

import os
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from tagdrift.encoders.transformer import TransformerEncoder, load_encoder
from tagdrift.errors import UsageError
from tagdrift.posts.hashtags import find_hashtags, has_word, with_keys, without_hashtags
from tagdrift.predictors.interface import Predictor, Queries
from tagdrift.predictors.methods import fit
from tagdrift.settings.schema import Settings
from tagdrift.sources.cells import unescaped, well_formed
from tagdrift.storage.history import load_history
from tagdrift.storage.shelf import despite_swaps
from tagdrift.storage.workspace import Workspace
from tagdrift.suggester.window import Window, served_window
from tagdrift.weeks import Week

MAX_TOP = 1_000
MAX_CHARACTERS = 100_000
_SECONDS_BETWEEN_LOOKS = 1.0


@dataclass(frozen=True, slots=True)
class Suggestion:
    hashtag: str  # in its most common spelling, without the sign
    score: float


@dataclass(frozen=True)
class _Served:
    settings: Settings
    window: Window
    encoder: TransformerEncoder
    predictor: Predictor
    spellings: dict[str, str]


class Suggester:
    """Serves a workspace's latest weeks, and follows it as new ones are built.

    It takes no lock and writes nothing, and threads may share it.
    """

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self._root = Workspace.open(root).root
        self._served = despite_swaps(lambda: self._load(None))
        self._looked_at = time.monotonic()
        self._refreshing = threading.Lock()

    @property
    def weeks(self) -> list[Week]:
        return list(self._current().window.weeks)

    @property
    def encoder(self) -> str:
        return self._current().window.pin.model

    def suggest(
        self, texts: Sequence[str], top: int = 5, authors: Sequence[str | None] | None = None
    ) -> list[list[Suggestion]]:
        """For each text, the best hashtags that it lacks. A text with no word gets none."""
        posts = _as_posts(texts, top, authors).with_row_index("position")
        posts = posts.filter(has_word(pl.col("text")))
        served = self._current()
        queries = Queries.of(posts, served.encoder.encode(posts["text"].to_list()))
        positions, present = posts["position"].to_list(), posts["hashtags"].to_list()
        predictions = served.predictor.predict(queries, top + max(map(len, present), default=0))

        results: list[list[Suggestion]] = [[] for _ in texts]
        for query, hashtag, score in predictions.iter_rows():
            result = results[positions[query]]
            if len(result) < top and hashtag not in present[query]:
                result.append(Suggestion(served.spellings[hashtag], round(score, 4)))
        return results

    def refresh(self) -> None:
        """Takes up new weeks and settings now. Otherwise that happens within a second."""
        self._served = despite_swaps(lambda: self._load(self._served))
        self._looked_at = time.monotonic()

    def _current(self) -> _Served:
        is_due = time.monotonic() - self._looked_at > _SECONDS_BETWEEN_LOOKS
        # While one thread loads a new window, the others go on serving the old.
        if is_due and self._refreshing.acquire(blocking=False):
            try:
                self.refresh()
            finally:
                self._refreshing.release()
        return self._served

    def _load(self, served: _Served | None) -> _Served:
        workspace = Workspace.open(self._root)
        settings, window = workspace.settings, served_window(workspace)
        if served and (served.settings, served.window) == (settings, window):
            return served
        history = load_history(workspace, window.weeks, window.pin.fingerprint)
        spellings = dict(history.hashtags.select("hashtag", "spelling").iter_rows())
        encoder = load_encoder(window.pin, settings.device)
        return _Served(settings, window, encoder, fit(settings.knn, history), spellings)


def _as_posts(texts: Sequence[str], top: int, authors: Sequence[str | None] | None) -> pl.DataFrame:
    """The texts as posts of this moment, prepared as stored posts are."""
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        raise UsageError("`suggest` takes a list of texts.", 'Write suggest(["a text"]).')
    if not 1 <= top <= MAX_TOP:
        raise UsageError(f"`top` is {top}.", f"Ask for 1 to {MAX_TOP:,} hashtags.")
    if authors is not None and len(authors) != len(texts):
        raise UsageError("There are not as many authors as texts.", "Give None where unknown.")
    if any(len(text) > MAX_CHARACTERS for text in texts):
        raise UsageError(f"A text is over {MAX_CHARACTERS:,} characters.", "Give one post each.")
    names = [name and well_formed(name) for name in authors or [None] * len(texts)]
    posts = pl.DataFrame(
        {
            "text": unescaped(pl.Series(list(map(well_formed, texts)), dtype=pl.String)),
            "author": pl.Series(names, dtype=pl.String),
        }
    )
    text = pl.col("text")
    return with_keys(
        posts.with_columns(
            text=without_hashtags(text),
            spellings=find_hashtags(text),
            author_id=pl.lit(None, pl.String),
            created_at=datetime.now(UTC),
        )
    )
