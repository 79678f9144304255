"""The API's follower, which works in threads of its own, so that no request waits for it."""

import logging
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from fastapi import HTTPException

from tagdrift.errors import DamagedLedger, TagdriftError
from tagdrift.methods.interface import Queries
from tagdrift.pipeline.served_window import NO_MODEL, NothingBuilt
from tagdrift.serving.api.messages import Health
from tagdrift.serving.follower import REFRESH_SECONDS, Follower
from tagdrift.serving.live.recall import RecallSampler
from tagdrift.serving.loaded_window import LoadedWindow
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.weeks import Week, span

log = logging.getLogger(__name__)

_NOTHING_BUILT = "No week is built yet. Suggestions start by themselves with the first posts."
_BEHIND = (
    "No run has built the live posts, and the oldest are left out to spare memory. "
    "See that `tagdrift up` is running."
)
_TAIL_SECONDS = 0.05
_LONGEST_PAUSE = 60.0
_TIME_FOR_THE_WEEKLY_RUN = timedelta(days=1)


class NotServing(TagdriftError):
    """No window is loaded."""


class BackgroundFollower(Follower):
    """It also starts with nothing to serve, and reports a failed load in `health`."""

    # One value, so that a request never sees a window with another moment's problem.
    _status: tuple[LoadedWindow | None, str | None] = None, None
    _tail_problem: str | None = None

    def __init__(self, root: Path) -> None:
        self._sampler = RecallSampler(lambda queries, top: self.current().predict(queries, top))
        super().__init__(root)

    def refresh(self) -> None:
        with self._refreshing:
            before, problem = self._status, None
            try:
                super().refresh()
            except Exception as error:
                problem = _NOTHING_BUILT if isinstance(error, NothingBuilt) else describe(error)
            self._status = self._loaded, problem
        if problem and problem != before[1]:
            log.warning("%s", problem)
        elif self._loaded and not problem and self._status != before:
            weeks = list(self._loaded.window.weeks)
            log.info("Serving %s.", span(weeks) if weeks else "live posts")

    def current(self) -> LoadedWindow:
        if not (loaded := self._loaded):
            raise NotServing(self._status[1] or _NOTHING_BUILT)
        return loaded

    def catch_up(self) -> Queries | None:
        if arrived := super().catch_up():
            self._sampler.offer(arrived)
        return arrived

    def health(self) -> Health:
        loaded, problem = self._status
        health = Health(status="failing", weeks=[], stale=False, problem=problem)
        if not loaded:
            health.status = "empty" if problem == _NOTHING_BUILT else "failing"
            return health
        window, posts = loaded.window, loaded.posts
        health.weeks, health.encoder = list(window.weeks), window.pin.model
        health.ranker, health.newest_post = loaded.ranker_name, posts.newest
        health.live_posts, health.stale = posts.live_posts, _is_stale(loaded)
        health.fitted = False if window.lacks_model else True if window.ranker else None
        if problem or self._tail_problem:
            health.problem = problem or self._tail_problem
        elif posts.is_cut:
            health.status, health.problem = "behind", _BEHIND
        else:
            health.status = "stale" if health.stale else "unfitted" if window.lacks_model else "ok"
            health.problem = NO_MODEL if window.lacks_model else None
        return health

    @contextmanager
    def following(self, on_recall: Callable[[list[float]], None]) -> Iterator[None]:
        """Loading a new week takes seconds, in which live posts must still come through."""
        stopped = threading.Event()

        def score() -> float:
            if not self._sampler.has_work.wait(REFRESH_SECONDS):
                return 0
            recalls, rest = self._sampler.score_some()
            on_recall(recalls)
            return rest

        for step in (self._refresh_step, self._tail_step, score):
            threading.Thread(target=_repeat, args=[step, stopped], daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def _refresh_step(self) -> float:
        started = time.monotonic()
        self.refresh()
        # A load that fails slowly must not take the processor from requests again and again.
        wasted = time.monotonic() - started if self._status[1] else 0
        return min(REFRESH_SECONDS + 10 * wasted, _LONGEST_PAUSE)

    def _tail_step(self) -> float:
        try:
            self.catch_up()
        except Exception as error:
            self._tail_problem = describe(error)
            return REFRESH_SECONDS
        self._tail_problem = None
        return _TAIL_SECONDS

    def _load(self, known: LoadedWindow | None) -> LoadedWindow:
        if (loaded := super()._load(known)) is not known:
            loaded.answer([SuggestionRequest("The first text is slow #always")])
        return loaded


def _repeat(step: Callable[[], float], stopped: threading.Event) -> None:
    """`step` returns how long to wait before the next."""
    pause = _TAIL_SECONDS
    while not stopped.wait(pause):
        try:
            pause = step()
        except Exception as error:
            log.error("%s", describe(error))
            pause = REFRESH_SECONDS


def _is_stale(loaded: LoadedWindow) -> bool:
    """Whether a week that should be built by now is not."""
    if loaded.window.weeks:
        due = max(loaded.window.full_weeks).shifted(1)
    else:
        due = Week.of(loaded.posts.oldest_live or datetime.now(UTC))
    return due.end + _TIME_FOR_THE_WEEKLY_RUN < datetime.now(UTC)


@contextmanager
def answering_errors() -> Iterator[None]:
    """Around the work of a request that reads the served posts."""
    try:
        yield
    except (NotServing, DamagedLedger) as error:
        raise HTTPException(503, describe(error), {"Retry-After": "5"}) from None
    except Exception as error:
        log.error("A request failed: %s", describe(error))
        raise HTTPException(500, describe(error)) from None


def describe(error: BaseException) -> str:
    """One line that quotes no post. A library's own message might, so its place stands in."""
    if isinstance(error, TagdriftError | OSError):
        return " ".join(str(error).splitlines())
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.name}, {Path(place.filename).name}:{place.lineno}."
