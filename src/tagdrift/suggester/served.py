"""A loaded window, less the posts that the ledger names at this moment."""

import threading

from tagdrift.predictors.interface import History, Predictor
from tagdrift.predictors.methods import fit
from tagdrift.search.narrowed import NarrowedSearch
from tagdrift.storage.ledger import read_ledger
from tagdrift.storage.manifests import LEDGER
from tagdrift.storage.workspace import Workspace

Fit = tuple[Predictor | None, dict[str, str]]  # None if no post is left; each hashtag's spelling


class Served:
    def __init__(self, workspace: Workspace, history: History) -> None:
        self._workspace, self._history = workspace, history
        self._manifest = workspace.ledger().folder / f"{LEDGER}.json"
        self._fitting = threading.Lock()
        self._seen = self._look()
        self._fit = self._fit_afresh()

    def now(self) -> Fit:
        """Looks at the ledger on every call, so that no answer after an entry draws on its post."""
        with self._fitting:
            if (seen := self._look() or self._seen) != self._seen:
                self._fit, self._seen = self._fit_afresh(), seen
            return self._fit

    def _look(self) -> tuple[int, ...]:
        try:
            found = self._manifest.stat()
        except FileNotFoundError:
            return ()
        return found.st_ino, found.st_mtime_ns, found.st_size

    def _fit_afresh(self) -> Fit:
        history = self._history
        is_kept = ~read_ledger(self._workspace).barred.name(history.posts)
        if not is_kept.any():
            return None, {}
        if not is_kept.all():
            search = NarrowedSearch(history.search, is_kept.to_numpy())
            history = History(history.posts.filter(is_kept), search)
        spellings = dict(history.hashtags.select("hashtag", "spelling").iter_rows())
        return fit(self._workspace.settings.knn, history), spellings
