"""Timing within one process. It needs no other library."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Elapsed:
    seconds: float = 0
    cpu_seconds: float = 0


@contextmanager
def stopwatch() -> Iterator[Elapsed]:
    """Its figures are filled in when the block ends."""
    elapsed, cpu_started, started = Elapsed(), time.process_time(), time.perf_counter()
    yield elapsed
    elapsed.seconds = time.perf_counter() - started
    elapsed.cpu_seconds = time.process_time() - cpu_started


def seconds_of(function: Callable[..., object], *arguments: object) -> float:
    with stopwatch() as elapsed:
        function(*arguments)
    return elapsed.seconds
