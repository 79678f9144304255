"""OS locks, which end with their process."""

import fcntl
from pathlib import Path

from filelock import BaseFileLock, FileLock


def is_held(lock: Path) -> bool:
    """Whether a living process has the lock. Asking is instant, and hinders no other asker."""
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def lock_at(path: Path) -> BaseFileLock:
    """An OS lock, so it ends with its process. The thread that holds it may take it again."""
    path.parent.mkdir(exist_ok=True)
    return FileLock(path, is_singleton=True)
