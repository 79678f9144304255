"""Hashtags for new texts."""

import logging
import os
import threading
import time
from collections.abc import Sequence

from tagdrift.errors import TagdriftError, UsageError
from tagdrift.pipeline.served_window import NO_MODEL
from tagdrift.serving.loaded_window import LoadedWindow, load_window
from tagdrift.serving.moments import Moment, moments_of
from tagdrift.serving.suggestions import Suggestion, at_least
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0
MAX_TOP = 1_000
MAX_CHARACTERS = 100_000


class Suggester:
    """Serves a workspace's latest weeks, and follows it as new ones are built.

    It takes no lock and writes nothing, and threads may share it.
    """

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self._root = Workspace.open(root).root
        self._loaded: LoadedWindow | None = None
        self._refreshing = threading.RLock()
        self.refresh()

    @property
    def weeks(self) -> list[Week]:
        return list(self._current().window.weeks)

    @property
    def encoder(self) -> str:
        return self._current().window.pin.model

    def suggest(
        self,
        texts: Sequence[str],
        top: int = 5,
        authors: Sequence[str | None] | None = None,
        *,
        min_score: float = 0,
        explain: bool = False,
        at: Moment | Sequence[Moment | None] | None = None,
    ) -> list[list[Suggestion]]:
        """For each text, the best hashtags that it lacks. A text with no word gets none.

        With `explain`, each has its `evidence` and its nearest `posts` too.
        `at` says when they will appear: one time for all, or one for each text.
        """
        _check_arguments(texts, top, authors, min_score)
        found = self._current().suggest(texts, top, authors, explain, moments_of(at, len(texts)))
        return [at_least(min_score, suggestions) for suggestions in found]

    def refresh(self) -> None:
        """Loads new weeks and settings now. Otherwise that happens within a second."""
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

    def _current(self) -> LoadedWindow:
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


def _check_arguments(
    texts: Sequence[str], top: int, authors: Sequence[str | None] | None, min_score: float
) -> None:
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        raise UsageError("`suggest` takes a list of texts.", 'Write suggest(["a text"]).')
    if not 1 <= top <= MAX_TOP:
        raise UsageError(f"`top` is {top}.", f"Ask for 1 to {MAX_TOP:,} hashtags.")
    if not 0 <= min_score <= 1:
        raise UsageError(f"The least score is {min_score}.", "Scores run from 0 to 1.")
    if authors is not None and len(authors) != len(texts):
        raise UsageError("There are not as many authors as texts.", "Give None where unknown.")
    if any(len(text) > MAX_CHARACTERS for text in texts):
        raise UsageError(f"A text is over {MAX_CHARACTERS:,} characters.", "Give one post each.")
