"""Files that hold other files. Each module gives a container's members, by name."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import IO

# Opens some bytes, with a function that says how much of the file on disk they have taken so far.
Opener = Callable[[], AbstractContextManager[tuple[IO[bytes], Callable[[], float]]]]
