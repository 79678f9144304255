"""A lock that many may hold to read, or one to write."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class SharedLock:
    """A writer that waits goes before later readers. Neither may take it twice."""

    def __init__(self) -> None:
        self._turn, self._emptied = threading.Lock(), threading.Condition()
        self._readers = 0

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._turn, self._emptied:
            self._readers += 1
        try:
            yield
        finally:
            with self._emptied:
                self._readers -= 1
                self._emptied.notify()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._turn:
            with self._emptied:
                self._emptied.wait_for(lambda: not self._readers)
            yield
