"""Keeping up with a workspace, as its weeks are built."""

import logging
import threading
import time
from pathlib import Path

from tagdrift.errors import TagdriftError
from tagdrift.pipeline.served_window import NO_MODEL
from tagdrift.serving.loaded_window import LoadedWindow, load_window

log = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0


class Follower:
    """It takes no lock and writes nothing, and threads may share it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._loaded: LoadedWindow | None = None
        self._refreshing = threading.RLock()
        self.refresh()

    def refresh(self) -> None:
        self._reload()

    def _reload(self) -> LoadedWindow:
        """If it fails, the weeks loaded earlier stay, unless the error puts them in doubt."""
        with self._refreshing:
            try:
                self._loaded = self._load(self._loaded)
            except Exception as error:
                if self._loaded and not self._loaded.survives(error):
                    self._loaded = None
                raise
            finally:
                self._refreshed_at = time.monotonic()
            return self._loaded

    def _load(self, known: LoadedWindow | None) -> LoadedWindow:
        loaded = load_window(self._root, known)
        if loaded.window.lacks_model and not (known and known.window.lacks_model):
            log.warning(NO_MODEL)
        return loaded

    def current(self) -> LoadedWindow:
        is_due = time.monotonic() - self._refreshed_at > REFRESH_SECONDS
        # While one thread loads a new window, the others go on serving the old.
        if is_due and self._refreshing.acquire(blocking=False):
            try:
                return self._reload()
            except (TagdriftError, OSError) as error:
                if not self._loaded:
                    raise
                log.warning("Still serving the weeks loaded earlier. %s", error)
            finally:
                self._refreshing.release()
        return self._loaded or self._reload()
