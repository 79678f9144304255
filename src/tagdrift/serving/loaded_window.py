"""One window of weeks, loaded and ready to answer."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.encoders.interface import load_encoder
from tagdrift.errors import DamagedFile, DamagedLedger
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.methods.interface import PREDICTIONS, History, Queries, Ranking
from tagdrift.methods.ranking import ranking
from tagdrift.pipeline.history import load_history
from tagdrift.pipeline.pins import check_own_model
from tagdrift.pipeline.served_window import NothingBuilt, ServedWindow, served_window
from tagdrift.pipeline.stages.fit import load_ranker
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.posts.words import spelling_in
from tagdrift.search.narrowed import NarrowedSearch
from tagdrift.serving.hashtag_lookup import HashtagLookup
from tagdrift.serving.ledger_mask import LedgerMask
from tagdrift.serving.queries import as_posts
from tagdrift.serving.suggestions import Explained, Suggestion
from tagdrift.settings.schema import Settings
from tagdrift.storage.checksums import is_intact
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.workspace import Workspace

Prediction = tuple[int, str, float]  # a row of `PREDICTIONS`: query, hashtag, score


class LoadedWindow:
    """It goes on answering after its files have been swept, less the posts of the ledger."""

    def __init__(self, workspace: Workspace, window: ServedWindow, files: list[Path]) -> None:
        self.window, self._settings = window, workspace.settings
        self._files = files  # some are mapped, so damage to them would reach the answers
        self._history = load_history(workspace, window.weeks, window.pin.fingerprint)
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
    ) -> list[list[Suggestion]]:
        results: list[list[Suggestion]] = [[] for _ in texts]
        if not (ranker := self._current_ranker()):
            return results
        predictor, lookup = ranker
        posts = as_posts(texts, authors)
        cleaned, positions = posts["text"].to_list(), posts["position"].to_list()
        queries = Queries.of(posts, self._encoder.encode(cleaned))
        best = self._best_allowed(predictor, queries, posts["spellings"].to_list(), top)
        evidence = _evidence(predictor, queries, best) if explain else []
        for row, (query, key, score) in enumerate(best):
            found = lookup.spellings.get(key) or spelling_in(cleaned[query], key), round(score, 4)
            results[positions[query]].append(
                Explained(*found, evidence[row], lookup.nearest_posts(key, queries.vectors[query]))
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
        for week, indexed in window.weeks.items()
        for file in indexed.files.values()
    ]
    if known and known.window == window and known.adopt(workspace.settings):
        return known
    return LoadedWindow(workspace, window, files)


def _blocked_by(settings: Settings) -> set[str]:
    return {hashtag_key(hashtag).strip().lstrip("#") for hashtag in settings.suggest.blocked}


def _evidence(
    predictor: Ranking, queries: Queries, predictions: list[Prediction]
) -> list[dict[str, float]]:
    """For each prediction, its contributions by name, the largest first."""
    found = predictor.evidence(queries, pl.DataFrame(predictions, PREDICTIONS, orient="row"))
    ordered = (sorted(weights.items(), key=lambda item: -abs(item[1])) for weights in found)
    return [{name: round(weight, 4) for name, weight in weights} for weights in ordered]
