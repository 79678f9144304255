"""Files that hold other files. Each module gives a container's members, by name."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from posixpath import normpath
from typing import IO

# Opens some bytes, with a function that says how much of the file on disk they have taken so far.
Opener = Callable[[], AbstractContextManager[tuple[IO[bytes], Callable[[], float]]]]


def by_name(members: Iterable[tuple[str, Opener]]) -> dict[str, Opener]:
    """An archive that was added to may have a name twice. The second is put in `copy 2/`."""
    seen, named = Counter[str](), {}
    for name, opener in members:
        seen[path := normpath(name)] += 1
        named[name if seen[path] == 1 else f"copy {seen[path]}/{name}"] = opener
    return named
