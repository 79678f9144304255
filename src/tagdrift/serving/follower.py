"""Keeping up with a workspace, as its weeks are built and its posts arrive."""

import logging
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tagdrift.errors import TagdriftError, UsageError, WorkspaceError
from tagdrift.methods.interface import Queries
from tagdrift.pipeline.intake.posted import Added, save_posts
from tagdrift.pipeline.served_window import NO_MODEL, NothingBuilt
from tagdrift.serving.loaded_window import LoadedWindow, load_window
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0
_POSTS_AT_ONCE = 10_000


class Follower:
    """Threads may share it. It writes only added posts, and the encoder of a new workspace."""

    def __init__(self, root: Path, ranker: Week | None = None) -> None:
        self.root, self._ranker = root, ranker
        self._loaded: LoadedWindow | None = None
        self._refreshing = threading.RLock()
        self._advancing = threading.Lock()  # so that no post goes to a window that is leaving
        with suppress(NothingBuilt):  # posts may be added to it yet
            self.refresh()

    def add(self, lists: Sequence[Sequence[object]]) -> list[Added]:
        """Saves several callers' posts, and serves them."""
        workspace, loaded = Workspace.at(self.root), self._loaded
        if workspace.exists:
            workspace.upgrade()
        else:
            workspace.create()
        added = save_posts(
            workspace, lists, *(loaded.encoder, loaded.hashtag_rule) if loaded else ()
        )
        # They are safe, so this call has not failed. The next answer meets the same error.
        with suppress(Exception):
            if loaded:
                self.catch_up()
            elif any(each.kept for each in added):
                self.refresh()
        return added

    def add_all(self, posts: Iterable[object]) -> Added:
        """Any number, a part at a time."""
        if isinstance(posts, str | Mapping) or hasattr(posts, "columns"):
            remedy = 'Write add([{"id": "1", "text": "A #post"}]). Of a frame, give its rows.'
            raise UsageError("`add` takes a list of posts.", remedy)
        remaining = iter(posts)
        parts = iter(lambda: list(islice(remaining, _POSTS_AT_ONCE)), [])
        try:
            return Added.of_parts(added for part in parts for added in self.add([part]))
        except OSError as error:
            cause = f"Posts cannot be saved in {self.root}: {error.strerror or error}."
            raise WorkspaceError(cause, "Mend that, and add them again.") from None

    def refresh(self) -> None:
        self._reload()

    def _reload(self) -> LoadedWindow:
        """If it fails, the weeks loaded earlier stay, unless the error puts them in doubt."""
        with self._refreshing:
            try:
                if (loaded := self._load(self._loaded)) is not self._loaded:
                    with self._advancing:
                        loaded.catch_up()
                        self._loaded = loaded
            except Exception as error:
                if self._loaded and not self._loaded.survives(error):
                    self._loaded = None
                raise
            finally:
                self._refreshed_at = time.monotonic()
            return loaded

    def _load(self, known: LoadedWindow | None) -> LoadedWindow:
        loaded = load_window(self.root, known, self._ranker)
        if loaded.window.lacks_model and not (known and known.window.lacks_model):
            log.warning(NO_MODEL)
        return loaded

    def current(self) -> LoadedWindow:
        loaded = self._refreshed()
        if loaded.posts.has_arrivals:
            self.catch_up()
        return loaded

    def catch_up(self) -> Queries | None:
        """With the posts saved since, which it returns."""
        with self._advancing:
            return self._loaded.catch_up() if self._loaded else None

    def _refreshed(self) -> LoadedWindow:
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
