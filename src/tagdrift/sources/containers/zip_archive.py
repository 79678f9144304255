"""Zip archives."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from tagdrift.errors import SourceError
from tagdrift.sources.containers import Opener

MAGIC = b"PK\x03\x04"


def members(path: Path) -> dict[str, Opener]:
    with zipfile.ZipFile(path) as archive:
        if any(info.flag_bits & 1 for info in archive.infolist()):
            raise SourceError(f"{path} is locked with a password.", "Unpack it first.")
        files = (name for name in archive.namelist() if not name.endswith("/"))
        return {name: partial(_opened, path, name) for name in files}


@contextmanager
def _opened(path: Path, name: str) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    with path.open("rb") as file, zipfile.ZipFile(file) as archive, archive.open(name) as data:
        start = archive.getinfo(name).header_offset
        yield data, lambda: file.tell() - start
