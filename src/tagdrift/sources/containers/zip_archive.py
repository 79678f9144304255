"""Zip archives."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from tagdrift.errors import SourceError
from tagdrift.sources.containers import Opener, by_name

MAGIC = b"PK\x03\x04"


def members(path: Path) -> dict[str, Opener]:
    with zipfile.ZipFile(path) as archive:
        if any(info.flag_bits & 1 for info in archive.infolist()):
            raise SourceError(f"{path} is locked with a password.", "Unpack it first.")
        files = (info for info in archive.infolist() if not info.filename.endswith("/"))
        return by_name((info.filename, partial(_opened, path, info)) for info in files)


@contextmanager
def _opened(path: Path, info: zipfile.ZipInfo) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    with path.open("rb") as file, zipfile.ZipFile(file) as archive, archive.open(info) as data:
        yield data, lambda: file.tell() - info.header_offset
