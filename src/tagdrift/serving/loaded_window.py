"""One window of weeks, loaded and ready to answer."""

import threading
from collections.abc import Sequence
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
from tagdrift.methods.interface import History
from tagdrift.methods.options import LearnedOptions
from tagdrift.pipeline.history import load_history
from tagdrift.pipeline.pins import check_own_model
from tagdrift.pipeline.served_window import NothingBuilt, ServedWindow, served_window
from tagdrift.pipeline.stages.fit import load_ranker
from tagdrift.search.neighbours import NarrowedSearch
from tagdrift.serving.answering import Answerer
from tagdrift.serving.requests import Answers, SuggestionRequest
from tagdrift.settings.schema import Settings
from tagdrift.storage.checksums import is_intact
from tagdrift.storage.manifest import LEDGER
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.workspace import Workspace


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
        self.ranker_name = _ranker_name(window, self._settings)
        self._masking = threading.Lock()
        self._mask = LedgerMask(workspace, self._history.posts)
        self._is_kept = self._mask.current()
        self._answerer = self._answerer_of(self._is_kept)

    def answer(self, requests: Sequence[SuggestionRequest]) -> Answers:
        if not (answerer := self._current_answerer()):
            return Answers([[] for _ in requests], self.ranker_name, None)
        found = answerer.answer(requests, self._settings.suggest)
        return Answers(found, self.ranker_name, answerer.history.posts["created_at"][-1])

    def adopt(self, settings: Settings) -> bool:
        """Takes up settings that differ at most in `[suggest]`. Any others need a new load."""
        if settings != self._settings:
            if settings != self._settings.model_copy(update={"suggest": settings.suggest}):
                return False
            self._settings = settings
        return True

    def survives(self, error: Exception) -> bool:
        """Whether it may go on answering after that error has stopped a newer one from loading."""
        if isinstance(error, DamagedFile):
            return all(map(is_intact, self._files))
        return not isinstance(error, NothingBuilt | DamagedLedger)

    def _current_answerer(self) -> Answerer | None:
        """Checks the ledger on every call, so that no answer after an erasure draws on its post."""
        with self._masking:
            if (is_kept := self._mask.current()) is not self._is_kept:
                self._answerer, self._is_kept = self._answerer_of(is_kept), is_kept
            return self._answerer

    def _answerer_of(self, is_kept: NDArray[np.bool_]) -> Answerer | None:
        history = self._history
        if not is_kept.any():
            return None
        if not is_kept.all():
            search = NarrowedSearch(history.search, is_kept)
            history = History(history.posts.filter(is_kept), search)
        return Answerer(history, self._settings.knn.method, self._model, self._encoder)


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


def _ranker_name(window: ServedWindow, settings: Settings) -> str:
    method = settings.knn.method
    if window.ranker:
        return f"{method.ranker}/{window.ranker.weeks[-1]}"
    return method.fallback.ranker if isinstance(method, LearnedOptions) else method.ranker
