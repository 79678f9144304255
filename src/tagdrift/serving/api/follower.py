"""Keeps the latest weeks loaded from a thread of its own, so that no request waits for a load."""

import logging
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tagdrift.errors import TagdriftError
from tagdrift.pipeline.served_window import NO_MODEL, NothingBuilt
from tagdrift.serving.api.messages import Health, is_stale
from tagdrift.serving.snapshot import Snapshot, latest_snapshot
from tagdrift.serving.suggester import SECONDS_BETWEEN_LOOKS
from tagdrift.weeks import span

log = logging.getLogger(__name__)

_NOTHING_BUILT = "No week is built yet. Suggestions start by themselves once one is."
_LONGEST_REST = 60.0


@dataclass(frozen=True)
class State:
    snapshot: Snapshot | None
    problem: str | None = None

    def health(self) -> Health:
        if not self.snapshot:
            is_empty = self.problem == _NOTHING_BUILT
            return Health(
                status="empty" if is_empty else "failing",
                weeks=[],
                stale=False,
                problem=self.problem,
            )
        window = self.snapshot.window
        stale = is_stale(max(window.full_weeks))
        health = Health(
            status="stale" if stale else "ok",
            weeks=list(window.weeks),
            stale=stale,
            fitted=False if window.lacks_model else True if window.ranker else None,
            encoder=window.pin.model,
        )
        if self.problem:
            health.status, health.problem = "failing", self.problem
        elif window.lacks_model and not stale:
            health.status, health.problem = "unfitted", NO_MODEL
        return health


class Follower:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.state = State(None)
        self.look()

    def look(self) -> None:
        """Loads what has changed. If that fails, the weeks loaded earlier stay."""
        before = self.state
        try:
            snapshot = latest_snapshot(self._root, before.snapshot)
            if snapshot is not before.snapshot:
                snapshot.suggest(["The first text is slow #always"], top=1)
            self.state = State(snapshot)
        except NothingBuilt:
            self.state = State(None, _NOTHING_BUILT)
        except Exception as error:
            is_usable = before.snapshot and before.snapshot.outlasts(error)
            self.state = State(before.snapshot if is_usable else None, describe(error))

        now = self.state
        if now.problem and now.problem != before.problem:
            log.warning("%s", now.problem)
        elif (
            not now.problem
            and now.snapshot
            and (before.problem or now.snapshot is not before.snapshot)
        ):
            log.info("Serving %s.", span(list(now.snapshot.window.weeks)))

    @contextmanager
    def following(self) -> Iterator[None]:
        stopped = threading.Event()
        threading.Thread(target=self._follow, args=[stopped], daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def _follow(self, stopped: threading.Event) -> None:
        rest = SECONDS_BETWEEN_LOOKS
        while not stopped.wait(rest):
            started = time.monotonic()
            self.look()
            # A load that fails slowly must not take the processor from requests again and again.
            wasted = time.monotonic() - started if self.state.problem else 0
            rest = min(SECONDS_BETWEEN_LOOKS + 10 * wasted, _LONGEST_REST)


def describe(error: Exception) -> str:
    """One line that quotes no post. A library's own message might, so its place stands in."""
    if isinstance(error, TagdriftError | OSError):
        return " ".join(str(error).splitlines())
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.name}, {Path(place.filename).name}:{place.lineno}."
