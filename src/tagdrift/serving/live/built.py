"""The weeks that live posts are added to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.encoders.interface import Encoder
from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.tombstones import Tombstones, hashes_in
from tagdrift.methods.interface import History
from tagdrift.pipeline.served_window import ServedWindow
from tagdrift.posts.schema import POST
from tagdrift.search.neighbours import NarrowedSearch
from tagdrift.serving.answering import Answerer
from tagdrift.storage.workspace import Workspace


@dataclass(frozen=True)
class BuiltWeeks:
    """What stays the same until the next week is built."""

    workspace: Workspace
    window: ServedWindow
    history: History | None
    encoder: Encoder
    answerer_of: Callable[[History], Answerer]

    def allowed(self, excluded: Tombstones) -> NDArray[np.bool_]:
        is_allowed = np.ones(self.history.posts.height if self.history else 0, dtype=bool)
        if len(excluded) and self.history:
            is_excluded = excluded.contains(self._hashes["hash"].to_numpy())
            is_allowed[self._hashes["row"].filter(is_excluded)] = False
        return is_allowed

    def narrowed(self, is_kept: NDArray[np.bool_]) -> History | None:
        if not (self.history and is_kept.any()):
            return None
        if is_kept.all():
            return self.history
        search = NarrowedSearch(self.history.search, is_kept)
        return History(self.history.posts.filter(is_kept), search)

    @property
    def columns(self) -> pl.Schema:
        """Those that a live post needs, to stand among its posts."""
        return (
            self.history.posts.schema if self.history else pl.Schema(POST | {"week": pl.String()})
        )

    @cached_property
    def _hashes(self) -> pl.DataFrame:
        assert self.history
        return hashes_in(read_ledger(self.workspace).key, self.history.posts)
