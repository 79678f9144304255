"""The API's follower, which loads in a thread of its own, so that no request waits for a load."""

import logging
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tagdrift.errors import TagdriftError
from tagdrift.pipeline.served_window import NO_MODEL, NothingBuilt
from tagdrift.serving.api.messages import Health
from tagdrift.serving.follower import REFRESH_SECONDS, Follower
from tagdrift.serving.loaded_window import LoadedWindow
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.weeks import Week, span

log = logging.getLogger(__name__)

_NOTHING_BUILT = "No week is built yet. Suggestions start by themselves once one is."
_LONGEST_PAUSE = 60.0
_TIME_FOR_THE_WEEKLY_RUN = timedelta(days=1)


class NotServing(TagdriftError):
    """No window is loaded."""


class BackgroundFollower(Follower):
    """It also starts with nothing to serve, and reports a failed load in `health`."""

    # One value, so that a request never sees a window with another moment's problem.
    _status: tuple[LoadedWindow | None, str | None] = None, None

    def refresh(self) -> None:
        before, problem = self._status, None
        try:
            super().refresh()
        except Exception as error:
            problem = _NOTHING_BUILT if isinstance(error, NothingBuilt) else describe(error)
        self._status = self._loaded, problem
        if problem and problem != before[1]:
            log.warning("%s", problem)
        elif not problem and self._status != before:
            log.info("Serving %s.", span(list(self.current().window.weeks)))

    def health(self) -> Health:
        loaded, problem = self._status
        health = Health(status="failing", weeks=[], stale=False, problem=problem)
        if not loaded:
            health.status = "empty" if problem == _NOTHING_BUILT else "failing"
            return health
        window = loaded.window
        health.weeks, health.encoder = list(window.weeks), window.pin.model
        health.stale = _is_stale(max(window.full_weeks))
        health.fitted = False if window.lacks_model else True if window.ranker else None
        if not problem:
            health.status = "stale" if health.stale else "unfitted" if window.lacks_model else "ok"
            health.problem = NO_MODEL if window.lacks_model else None
        return health

    @contextmanager
    def following(self) -> Iterator[None]:
        stopped = threading.Event()
        threading.Thread(target=self._follow, args=[stopped], daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def _follow(self, stopped: threading.Event) -> None:
        pause = REFRESH_SECONDS
        while not stopped.wait(pause):
            started = time.monotonic()
            self.refresh()
            # A load that fails slowly must not take the processor from requests again and again.
            wasted = time.monotonic() - started if self._status[1] else 0
            pause = min(REFRESH_SECONDS + 10 * wasted, _LONGEST_PAUSE)

    def _load(self, known: LoadedWindow | None) -> LoadedWindow:
        if (loaded := super()._load(known)) is not known:
            loaded.answer([SuggestionRequest("The first text is slow #always")])
        return loaded

    def current(self) -> LoadedWindow:
        loaded, problem = self._status
        if not loaded:
            raise NotServing(str(problem))
        return loaded


def _is_stale(newest: Week) -> bool:
    return newest.shifted(1).end + _TIME_FOR_THE_WEEKLY_RUN < datetime.now(UTC)


def describe(error: Exception) -> str:
    """One line that quotes no post. A library's own message might, so its place stands in."""
    if isinstance(error, TagdriftError | OSError):
        return " ".join(str(error).splitlines())
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.name}, {Path(place.filename).name}:{place.lineno}."
