"""Which of a window's posts the ledger allows at this moment."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.tombstones import Tombstones, hashes_in
from tagdrift.storage.manifest import LEDGER
from tagdrift.storage.workspace import Workspace


class LedgerMask:
    """Not thread-safe: its owner holds a lock."""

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

    def _kept_by(self, barred: Tombstones) -> NDArray[np.bool_]:
        is_kept = np.ones(self._posts.height, dtype=bool)
        if len(barred):
            is_kept[
                self._hashes["row"].filter(barred.contains(self._hashes["hash"].to_numpy()))
            ] = False
        return is_kept
