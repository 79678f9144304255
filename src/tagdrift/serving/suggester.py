"""Hashtags for new texts."""

import logging
import os
import threading
import time
from collections.abc import Sequence

from tagdrift.errors import TagdriftError
from tagdrift.serving.queries import check
from tagdrift.serving.snapshot import Snapshot, latest_snapshot
from tagdrift.serving.suggestions import Suggestion, at_least
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

__all__ = ["Suggester", "Suggestion"]

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 1.0


class Suggester:
    """Serves a workspace's latest weeks, and follows it as new ones are built.

    It takes no lock and writes nothing, and threads may share it.
    """

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self._root = Workspace.open(root).root
        self._snapshot = latest_snapshot(self._root)
        self._looked_at = time.monotonic()
        self._refreshing = threading.RLock()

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
    ) -> list[list[Suggestion]]:
        """For each text, the best hashtags that it lacks. A text with no word gets none.

        With `explain`, each has its `evidence` and its nearest `posts` too.
        """
        check(texts, top, authors, min_score)
        found = self._current().suggest(texts, top, authors, explain)
        return [at_least(min_score, each) for each in found]

    def refresh(self) -> None:
        """Takes up new weeks and settings now. Otherwise that happens within a second."""
        with self._refreshing:
            self._snapshot = latest_snapshot(self._root, self._snapshot)
            self._looked_at = time.monotonic()

    def _current(self) -> Snapshot:
        is_due = time.monotonic() - self._looked_at > SECONDS_BETWEEN_LOOKS
        # While one thread loads a new window, the others go on serving the old.
        if is_due and self._refreshing.acquire(blocking=False):
            try:
                self.refresh()
            except (TagdriftError, OSError) as error:
                if not self._snapshot.outlasts(error):
                    raise
                log.warning("Still serving the weeks loaded earlier. %s", error)
                self._looked_at = time.monotonic()
            finally:
                self._refreshing.release()
        return self._snapshot
