"""One window of weeks, loaded and ready to answer."""

import re
import threading
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.encoders.interface import load_encoder
from tagdrift.errors import DamagedFile, DamagedLedger
from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.ledger.tombstones import Tombstones, hashes_in
from tagdrift.methods.interface import PREDICTIONS, History, Queries, Ranking
from tagdrift.methods.ranking import ranking
from tagdrift.pipeline.history import load_history
from tagdrift.pipeline.pins import check_own_model
from tagdrift.pipeline.served_window import NothingBuilt, ServedWindow, served_window
from tagdrift.pipeline.stages.fit import load_ranker
from tagdrift.posts.hashtags import (
    YEAR_IN_NAME,
    find_hashtags,
    has_word,
    hashtag_key,
    without_hashtags,
)
from tagdrift.posts.words import spelling_in
from tagdrift.search.neighbours import NarrowedSearch
from tagdrift.serving.moments import timed
from tagdrift.serving.suggestions import Explained, NearPost, Suggestion
from tagdrift.settings.schema import Settings
from tagdrift.sources.cells import unescaped, well_formed
from tagdrift.storage.checksums import is_intact
from tagdrift.storage.manifest import LEDGER
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.workspace import Workspace

Prediction = tuple[int, str, float]  # a row of `PREDICTIONS`: query, hashtag, score
_POSTS_SHOWN = 3
_POSTS_SEARCHED = 1_000  # a hashtag's newest posts


class HashtagLookup:
    """How a window's posts spell a hashtag, and which of them stand behind a suggestion."""

    def __init__(self, history: History) -> None:
        self._history, self.times = history, history.posts["created_at"]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return dict(self._history.hashtags.select("hashtag", "spelling").iter_rows())

    def spelling(self, key: str, text: str) -> str:
        """A new one is spelt as in the text, or else as it was in an earlier year."""
        if found := self._spellings.get(key) or spelling_in(text, key):
            return found
        for year in re.findall(YEAR_IN_NAME, key):
            for earlier in map(str, range(int(year) - 1, int(year) - 6, -1)):
                if found := self._spellings.get(key.replace(year, earlier)):
                    return found.replace(earlier, year)
        return key

    def nearest_posts(self, hashtag: str, query: Queries) -> list[NearPost]:
        place_of, rows_of = self._postings
        if hashtag not in place_of:
            return []
        rows = rows_of[place_of[hashtag]].to_numpy().astype(np.intp)
        rows = rows[rows < self.times.search_sorted(query.posts["cutoff"], "left").item()][
            -_POSTS_SEARCHED:
        ]
        (cosines,) = self._history.search.similarities(query.vectors, rows[None])
        best = np.argsort(-cosines, kind="stable")[:_POSTS_SHOWN]
        posts = self._history.posts.select("id", "created_at", "author", "text")[rows[best]]
        return [
            NearPost(**post, similarity=round(cosine, 4))
            for post, cosine in zip(posts.to_dicts(), cosines[best].tolist(), strict=True)
        ]

    @cached_property
    def _postings(self) -> tuple[dict[str, int], pl.Series]:
        """An inverted index: each hashtag's place, and at that place the rows of its posts."""
        uses = self._history.posts.select("hashtags").with_row_index().explode("hashtags")
        found = uses.group_by("hashtags").agg("index")
        return {hashtag: place for place, hashtag in enumerate(found["hashtags"])}, found["index"]


class LedgerMask:
    """Which posts the ledger allows at this moment. Not thread-safe: its owner holds a lock."""

    def __init__(self, workspace: Workspace, posts: pl.DataFrame) -> None:
        self._workspace, self._posts = workspace, posts
        self._manifest = workspace.ledger().manifest_path(LEDGER)
        self._version = self._stat()
        self._ledger = read_ledger(workspace)
        self._is_kept = self._kept_by(self._ledger.excluded)

    def current(self) -> NDArray[np.bool_]:
        """The same array for as long as the same posts are kept. Usually it costs one `stat`."""
        # A workspace that has gone altogether can erase no more.
        if (version := self._stat()) != self._version and self._workspace.exists:
            if (ledger := read_ledger(self._workspace)) is not self._ledger:
                is_kept = self._kept_by(ledger.excluded)
                if (is_kept != self._is_kept).any():
                    self._is_kept = is_kept
                self._ledger = ledger
            self._version = version
        return self._is_kept

    def _stat(self) -> tuple[int, ...]:
        try:
            found = self._manifest.stat()
        except FileNotFoundError:
            return ()
        return found.st_ino, found.st_mtime_ns, found.st_size

    @cached_property
    def _hashes(self) -> pl.DataFrame:
        return hashes_in(self._ledger.key, self._posts)

    def _kept_by(self, excluded: Tombstones) -> NDArray[np.bool_]:
        is_kept = np.ones(self._posts.height, dtype=bool)
        if len(excluded):
            is_excluded = excluded.contains(self._hashes["hash"].to_numpy())
            is_kept[self._hashes["row"].filter(is_excluded)] = False
        return is_kept


class LoadedWindow:
    """It goes on answering after its files have been swept, less the posts of the ledger."""

    def __init__(self, workspace: Workspace, window: ServedWindow, files: list[Path]) -> None:
        self.window, self._settings = window, workspace.settings
        self._files = files  # some are mapped, so damage to them would reach the answers
        weeks, encoder = window.memory | window.weeks, window.pin.fingerprint
        self._history = load_history(workspace, weeks, encoder, window.memory, bool(window.ranker))
        self._model = load_ranker(workspace, window.ranker) if window.ranker else None
        check_own_model(workspace, window.pin)
        self._encoder = load_encoder(window.pin, self._settings.device)
        self._blocked = _blocked_by(self._settings)
        self._masking = threading.Lock()
        self._mask = LedgerMask(workspace, self._history.posts)
        self._is_kept = self._mask.current()
        self._ranker = self._ranker_of(self._is_kept)

    def suggest(
        self,
        texts: Sequence[str],
        top: int,
        authors: Sequence[str | None] | None = None,
        explain: bool = False,
        moments: Sequence[datetime | None] | None = None,
    ) -> list[list[Suggestion]]:
        results: list[list[Suggestion]] = [[] for _ in texts]
        if not (ranker := self._current_ranker()):
            return results
        predictor, lookup = ranker
        posts = timed(as_posts(texts, authors), moments or [None] * len(texts), lookup.times)
        cleaned, positions = posts["text"].to_list(), posts["position"].to_list()
        queries = Queries.of(posts, self._encoder.encode(cleaned))
        best = self._best_allowed(predictor, queries, posts["spellings"].to_list(), top)
        evidence = _evidence(predictor, queries, best) if explain else []
        for row, (query, key, score) in enumerate(best):
            found = lookup.spelling(key, cleaned[query]), round(score, 4)
            results[positions[query]].append(
                Explained(
                    *found, evidence[row], lookup.nearest_posts(key, queries[query : query + 1])
                )
                if explain
                else Suggestion(*found)
            )
        return results

    def adopt(self, settings: Settings) -> bool:
        """Takes up settings that differ at most in `[suggest]`. Any others need a new load."""
        if settings != self._settings:
            if settings != self._settings.model_copy(update={"suggest": settings.suggest}):
                return False
            self._settings, self._blocked = settings, _blocked_by(settings)
        return True

    def survives(self, error: Exception) -> bool:
        """Whether it may go on answering after that error has stopped a newer one from loading."""
        if isinstance(error, DamagedFile):
            return all(map(is_intact, self._files))
        return not isinstance(error, NothingBuilt | DamagedLedger)

    def _current_ranker(self) -> tuple[Ranking, HashtagLookup] | None:
        """Checks the ledger on every call, so that no answer after an erasure draws on its post."""
        with self._masking:
            if (is_kept := self._mask.current()) is not self._is_kept:
                self._ranker, self._is_kept = self._ranker_of(is_kept), is_kept
            return self._ranker

    def _ranker_of(self, is_kept: NDArray[np.bool_]) -> tuple[Ranking, HashtagLookup] | None:
        history = self._history
        if not is_kept.any():
            return None
        if not is_kept.all():
            search = NarrowedSearch(history.search, is_kept)
            history = History(history.posts.filter(is_kept), search)
        return ranking(self._settings.knn.method, history, self._model), HashtagLookup(history)

    def _best_allowed(
        self, predictor: Ranking, queries: Queries, written: list[list[str]], top: int
    ) -> list[Prediction]:
        """Each query's best, less the hashtags that it has and those that are blocked."""
        blocked, present = self._blocked, [set(map(hashtag_key, tags)) for tags in written]
        spare = len(blocked) + max(map(len, present), default=0)
        by_query: list[list[Prediction]] = [[] for _ in present]
        for query, key, score in predictor.predict(queries, top + spare).iter_rows():
            if len(by_query[query]) < top and key not in present[query] and key not in blocked:
                by_query[query].append((query, key, score))
        return [prediction for best in by_query for prediction in best]


@retry_on_swap
def load_window(root: Path, known: LoadedWindow | None = None) -> LoadedWindow:
    """What the workspace serves now. That is `known`, at little cost, if nothing has changed."""
    workspace = Workspace.open(root)
    ledger_manifest(workspace)  # refuses a damaged ledger
    window = served_window(workspace)
    files = [
        workspace.week(week).checked(file)
        for week, indexed in (window.memory | window.weeks).items()
        for file in indexed.files.values()
    ]
    if known and known.window == window and known.adopt(workspace.settings):
        return known
    return LoadedWindow(workspace, window, files)


def as_posts(texts: Sequence[str], authors: Sequence[str | None] | None) -> pl.DataFrame:
    """The texts that have a word, prepared as stored posts are, each with its `position`."""
    names = [name and well_formed(name) for name in authors or [None] * len(texts)]
    written = pl.Series(list(map(well_formed, texts)), dtype=pl.String)
    if any("&" in text for text in texts):  # for one short text, each Polars call counts
        written = unescaped(written)
    text = pl.col("text")
    return (
        pl.DataFrame({"text": written, "author": pl.Series(names, dtype=pl.String)})
        .with_columns(
            text=without_hashtags(text),
            spellings=find_hashtags(text),
            author_id="author",  # a caller may give either
        )
        .with_row_index("position")
        .filter(has_word(text))
    )


def _blocked_by(settings: Settings) -> set[str]:
    return {hashtag_key(hashtag).strip().lstrip("#") for hashtag in settings.suggest.blocked}


def _evidence(
    predictor: Ranking, queries: Queries, predictions: list[Prediction]
) -> list[dict[str, float]]:
    """For each prediction, its contributions by name, the largest first."""
    found = predictor.evidence(queries, pl.DataFrame(predictions, PREDICTIONS, orient="row"))
    ordered = (sorted(weights.items(), key=lambda item: -abs(item[1])) for weights in found)
    return [{name: round(weight, 4) for name, weight in weights} for weights in ordered]
