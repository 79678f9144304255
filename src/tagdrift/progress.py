"""Progress bars, on stderr."""

import sys
import time
from typing import NoReturn

from tqdm import tqdm


def progress_bar(doing: str, total: int | None, unit: str) -> "tqdm[NoReturn]":
    """A bar that appears once the work proves long, and seldom redraws into a log file."""
    pause = 0.5 if sys.stderr.isatty() else 20
    return tqdm(
        desc=doing,
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        delay=2 * pause,
        mininterval=pause,
        leave=False,
    )


def time_left(started: float, done: int, total: int) -> str:
    """The end of a log line, as in ` (03:20 left)`. `started` is from `time.monotonic`."""
    seconds = (time.monotonic() - started) / done * (total - done)
    return f" ({tqdm.format_interval(seconds)} left)" if done < total else ""
