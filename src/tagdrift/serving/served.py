"""A loaded window, less the posts that the ledger names at this moment."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.tombstones import Tombstones, hashes_in
from tagdrift.methods.interface import History, Ranking
from tagdrift.methods.registry import ranking
from tagdrift.search.narrowed import NarrowedSearch
from tagdrift.serving.near_posts import NearPosts
from tagdrift.storage.manifest import LEDGER
from tagdrift.storage.workspace import Workspace

if TYPE_CHECKING:
    from tagdrift.methods.ranker.model import RankerModel


@dataclass(frozen=True)
class Fit:
    history: History
    predictor: Ranking

    @cached_property
    def spellings(self) -> dict[str, str]:
        return dict(self.history.hashtags.select("hashtag", "spelling").iter_rows())

    @cached_property
    def near_posts(self) -> NearPosts:
        return NearPosts(self.history)


class Served:
    def __init__(
        self, workspace: Workspace, history: History, weights: "RankerModel | None"
    ) -> None:
        self._workspace, self._history, self._weights = workspace, history, weights
        self._manifest = workspace.ledger().manifest_path(LEDGER)
        self._fitting = threading.Lock()
        self._seen = self._look()
        self._ledger = read_ledger(workspace)
        self._is_kept = self._kept_by(self._ledger.barred)
        self._fit = self._fit_on(self._is_kept)

    def now(self) -> Fit | None:
        """Looks at the ledger on every call, so that no answer after an entry draws on its post."""
        with self._fitting:
            # A workspace that has gone altogether can erase no more.
            if (seen := self._look()) != self._seen and self._workspace.exists:
                if (ledger := read_ledger(self._workspace)) is not self._ledger:
                    is_kept = self._kept_by(ledger.barred)
                    if (is_kept != self._is_kept).any():
                        self._fit = self._fit_on(is_kept)
                    self._is_kept, self._ledger = is_kept, ledger
                self._seen = seen
            return self._fit

    def _look(self) -> tuple[int, ...]:
        try:
            found = self._manifest.stat()
        except FileNotFoundError:
            return ()
        return found.st_ino, found.st_mtime_ns, found.st_size

    @cached_property
    def _hashes(self) -> pl.DataFrame:
        return hashes_in(self._ledger.key, self._history.posts)

    def _kept_by(self, barred: Tombstones) -> NDArray[np.bool_]:
        is_kept = np.ones(self._history.posts.height, dtype=bool)
        if len(barred):
            is_kept[self._hashes["row"].filter(barred.has(self._hashes["hash"].to_numpy()))] = False
        return is_kept

    def _fit_on(self, is_kept: NDArray[np.bool_]) -> Fit | None:
        history = self._history
        if not is_kept.any():
            return None
        if not is_kept.all():
            search = NarrowedSearch(history.search, is_kept)
            history = History(history.posts.filter(is_kept), search)
        return Fit(history, ranking(self._workspace.settings.knn.method, history, self._weights))
