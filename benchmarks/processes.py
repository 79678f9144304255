"""The time and the peak memory of work that has a fresh process to itself."""

import multiprocessing
import os
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.results import Figure
from benchmarks.timing import seconds_of

SECONDS_BETWEEN_SAMPLES = 0.02


@dataclass
class Usage:
    seconds: float = 0
    samples: list[tuple[float, int]] = field(default_factory=list)  # the time, resident bytes

    def peak(self, start: float = 0, end: float = float("inf")) -> float | None:
        """In megabytes, mapped files included. Work between two samples has none."""
        return max((size / 1e6 for at, size in self.samples if start <= at <= end), default=None)

    def __add__(self, later: "Usage") -> "Usage":
        return Usage(self.seconds + later.seconds, self.samples + later.samples)

    def figure(self, work: str, peer: "Usage | None" = None) -> Figure:
        theirs = (peer.seconds, peer.peak()) if peer else (None, None)
        return Figure(work, "s", self.seconds, theirs[0], self.peak(), theirs[1])


def call(function: Callable[..., object], *arguments: object) -> Usage:
    """Leaves out the time to start Python and to import the function's module."""
    with fresh_process() as pool:
        with _watching(pool.submit(os.getpid).result()) as usage:
            usage.seconds = pool.submit(seconds_of, function, *arguments).result()
        return usage


def command(workspace: Path, *arguments: object) -> Usage:
    """A command of tagdrift's, from start to exit."""
    line = command_line(workspace, *arguments)
    started = time.perf_counter()
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    with _watching(process.pid) as usage:
        _, log = process.communicate()
        usage.seconds = time.perf_counter() - started
    if process.returncode:
        raise RuntimeError(f"`tagdrift {arguments[0]}` failed:\n{log}")
    return usage


def command_line(workspace: Path, *arguments: object) -> list[str]:
    return python("-m", "tagdrift", "--workspace", workspace, *arguments)


def python(*arguments: object) -> list[str]:
    return [sys.executable, *map(str, arguments)]


def fresh_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def peak_megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


@contextmanager
def _watching(pid: int) -> Iterator[Usage]:
    """Samples, since the system's own count of a child's peak starts at its parent's."""
    usage, process, is_over = Usage(), psutil.Process(pid), threading.Event()

    def sample() -> None:
        with suppress(psutil.NoSuchProcess):
            while not is_over.wait(SECONDS_BETWEEN_SAMPLES):
                usage.samples.append((time.time(), process.memory_info().rss))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield usage
    finally:
        is_over.set()
        sampler.join()
