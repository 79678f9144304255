"""Tar archives, plain or packed."""

import tarfile
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from tagdrift.errors import SourceError
from tagdrift.sources.containers import Opener, by_name


def recognizes(start: bytes) -> bool:
    return start[257:263] in (b"ustar\0", b"ustar ")


def members(path: Path, unpacked: Iterable[bytes]) -> dict[str, Opener]:
    """A packed tar is unpacked once, to a file with no name: each seek would start it again."""
    file: IO[bytes] = path.open("rb")
    if not recognizes(file.read(512)):
        file.close()
        file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the archive)
        file.writelines(unpacked)
    share = path.stat().st_size / file.seek(0, 2)
    file.seek(0)
    archive = tarfile.TarFile(fileobj=file)
    weakref.finalize(archive, file.close)
    files = [info for info in archive if info.isfile()]
    file.seek(archive.offset)
    if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile just stops there
        raise tarfile.ReadError("no end-of-archive block")
    if any(info.issparse() for info in files):
        raise SourceError(f"{path} holds a sparse file.", "Unpack it first.")
    return by_name((info.name, partial(_opened, archive, info, share)) for info in files)


@contextmanager
def _opened(
    archive: tarfile.TarFile, info: tarfile.TarInfo, share: float
) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    data = archive.extractfile(info)
    assert data
    with data:
        # A member may pack far better than the whole, which was checked when it was unpacked.
        yield data, lambda: data.tell() * share
