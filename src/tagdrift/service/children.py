"""Child processes that are awaited, are started again when they die, and never outlive this one."""

import logging
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from tagdrift.errors import ServerError
from tagdrift.service.runtime import SECONDS_TO_START

log = logging.getLogger(__name__)

# Leads the child's process group, and kills it all when its input closes, as any death does.
_TETHER = ["/bin/sh", "-c", "trap '' TERM; read _; kill -KILL 0"]
_LONGEST_DELAY = 60
_SECONDS_TO_STOP = 10
_POLL_SECONDS = 0.2


@dataclass
class Child:
    title: str
    arguments: Sequence[str]  # Python's
    environment: Mapping[str, str] = field(repr=False)
    log_file: Path
    answers: Callable[[], bool] | None = None  # None if nobody waits for it
    _restart_at: float | None = field(default=None, init=False)
    _delay: float = field(default=0, init=False)

    def start(self) -> None:
        """Begins a new log, and keeps the one before."""
        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            self.log_file.replace(self.log_file.with_suffix(".previous.log"))
        self._spawn()

    def require_alive(self) -> None:
        if self._process.poll() is not None:
            raise ServerError(
                f"{self.title} {self._ending()} as it started: {self._last_output()}",
                f"Its log is {self.log_file}.",
            )

    def revive(self) -> None:
        """Starts it again if it has died, after a delay that doubles while it keeps dying."""
        now = time.monotonic()
        if self._restart_at is not None:
            if now >= self._restart_at:
                self._spawn()
        elif self._process.poll() is not None:
            self._end_group()
            was_steady = now - self._started_at > _LONGEST_DELAY
            self._delay = 1 if was_steady else min(2 * self._delay or 1, _LONGEST_DELAY)
            self._restart_at = now + self._delay
            message = "%s %s, and starts again in %d s. Its log is %s."
            log.warning(message, self.title, self._ending(), self._delay, self.log_file)

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def stop(self) -> None:
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_SECONDS_TO_STOP)
        finally:
            self._end_group()

    def _spawn(self) -> None:
        self._tether = subprocess.Popen(_TETHER, stdin=subprocess.PIPE, process_group=0)
        with self.log_file.open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, *self.arguments],
                # A safe path, or a user's own prefect.py in the working folder would be imported.
                env={**self.environment, "PYTHONUNBUFFERED": "1", "PYTHONSAFEPATH": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=self._tether.pid,
            )
        self._started_at = time.monotonic()
        self._restart_at = None

    def _end_group(self) -> None:
        if self._tether.returncode is None:
            self._tether.communicate()
        self._process.kill()  # in case the tether was killed first
        self._process.wait()

    def _ending(self) -> str:
        status = self._process.returncode
        return f"was killed (signal {-status})" if status < 0 else f"stopped (status {status})"

    def _last_output(self) -> str:
        """A command's own two lines, or the end of a traceback."""
        lines = self.log_file.read_text(errors="replace").strip().splitlines()
        return " ".join(lines if len(lines) <= 2 else lines[-1:])[:500] or "it gave no reason."


@contextmanager
def all_running(children: Sequence[Child]) -> Iterator[None]:
    with ExitStack() as stopping, ExitStack() as asking:
        for child in children:
            child.start()
            stopping.callback(child.stop)
            asking.callback(child.ask_to_stop)
        yield


def await_answers(children: Sequence[Child], watching: Sequence[Child]) -> None:
    """A part that cannot start stops them all: it would only fail in the same way again."""
    deadline = time.monotonic() + SECONDS_TO_START
    needed = [child for child in [*children, *watching] if child.answers]
    for child in children:
        while child.answers and not child.answers():
            for other in needed:
                other.require_alive()
            if time.monotonic() > deadline:
                raise ServerError(
                    f"{child.title} has not answered in {SECONDS_TO_START} seconds.",
                    f"Its log is {child.log_file}.",
                )
            time.sleep(_POLL_SECONDS)


def keep_running(children: Sequence[Child]) -> NoReturn:
    while True:
        time.sleep(_POLL_SECONDS)
        for child in children:
            child.revive()
