"""A file, or a member of a container, as unpacked text within limits."""

import bz2
import gzip
import io
import lzma
import math
import re
import tarfile
import zipfile
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, getincrementaldecoder
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from backports import zstd

from tagdrift.errors import SourceError
from tagdrift.sources.containers import Opener, tar_archive, workbook, zip_archive
from tagdrift.sources.files import (
    ARCHIVE_COMPANION,
    IsStored,
    companions,
    data_members,
    nothing_stored,
    small_files,
)

MAX_RECORD = 16 << 20  # characters in a line, a row or a JSON value
MAX_EXPANSION = 800  # of packed data, once it has unpacked to more than `SMALL`
SMALL = 4 << 20
MAX_MEMBERS = 1_000  # data files in a zip or a tar
BLOCK = 1 << 18

# Bytes that are no text are decoded to these, so that they spoil only their own line.
UNDECODED = re.compile("[\udc80-\udcff]")
_CUT_SHORT = "\udcff"
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\x50\x2a\x4d\x18": zstd.open,  # pzstd starts with a frame to skip
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_DAMAGE = (
    *(OSError, EOFError, NotImplementedError),
    *(zlib.error, zstd.ZstdError, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError),
)


@dataclass(frozen=True)
class Stream:
    """Bytes that can be read again from their start."""

    name: str  # for messages
    opener: Opener
    encoding: str
    member: str = ""  # its name in its container
    companions: tuple["Stream", ...] = ()
    parts: tuple["Stream", ...] = ()  # of a folder, which has no bytes of its own
    is_sheet: bool = False  # a workbook has other tables beside that of its posts
    _whole: list[bytes | None] = field(
        default_factory=list, init=False
    )  # once read, if it is small

    @property
    def path(self) -> Path:
        """Of a member, as if its container were a folder."""
        return Path(self.name)

    def error(self, cause: str, remedy: str, line: int | None = None) -> SourceError:
        place = f"{self.name}, line {line}," if line else self.name
        return SourceError(f"{place} {cause}", remedy)

    def too_long(self, line: int | None = None) -> SourceError:
        cause = f"holds a line or record of over {MAX_RECORD >> 20} MB."
        return self.error(cause, "Save it with one post on each line.", line)

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
        """The unpacked bytes, and a function that says how far the file on disk has been read."""
        with _readable(self.name), ExitStack() as stack:
            data: Any
            data, on_disk = stack.enter_context(self.opener())
            for magic, unpack in _UNPACKERS.items():
                if data.peek(10).startswith(magic):
                    data = stack.enter_context(unpack(data))
                    break
            yield data, on_disk

    def chunks(self, most_on_disk: float = math.inf) -> Iterator[bytes | None]:
        """Ends with None where packed data was cut short."""
        if self._whole:
            yield from self._whole
            return
        with self.open() as (data, packed):
            size = 0
            try:
                while chunk := data.read1(BLOCK):  # type: ignore[attr-defined]
                    size += len(chunk)
                    if size > max(SMALL, MAX_EXPANSION * packed()):
                        cause = f"unpacks to over {MAX_EXPANSION} times its size."
                        unpack = "If it does hold posts, unpack it first."
                        raise self.error(cause, workbook.IF_LARGE if self.is_sheet else unpack)
                    yield chunk
                    if size >= BLOCK and packed() >= most_on_disk:
                        return
            except EOFError:
                yield None

    @cached_property
    def start(self) -> bytes:
        """Unpacks more than it keeps, so that a file which swells is refused at once."""
        kept, size = [], 0
        for chunk in self.chunks(most_on_disk=BLOCK):
            if chunk is None and not size:  # bzip2 gives nothing of a block that is cut
                raise _damaged(self.name)
            kept += [chunk] if size < BLOCK else []
            size += len(chunk or b"")
        self._whole.extend(kept if size < BLOCK else ())
        return b"".join(filter(None, kept))

    @cached_property
    def is_utf8(self) -> bool:
        """Whether the file says or shows that it is, whatever the settings say of other files."""
        lines = self.start.decode(errors="surrogateescape").split("\n")
        votes = (-1 if UNDECODED.search(line) else 1 for line in lines if not line.isascii())
        return self.start.startswith(BOM_UTF8) or sum(votes) > 0

    def _decoder(self, as_written: bool = False) -> io.IncrementalNewlineDecoder:
        encoding, errors = "utf-8-sig" if self.is_utf8 else self.encoding, "surrogateescape"
        if self.start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            encoding, errors = "utf-16", "replace"
        decoder = getincrementaldecoder(encoding)(errors)
        return io.IncrementalNewlineDecoder(decoder, translate=not as_written)

    @cached_property
    def head(self) -> str:
        """Enough of the text to tell its layout by."""
        with _readable(self.name):
            return self._decoder().decode(self.start, final=True)

    def blocks(self, as_written: bool = False) -> Iterator[str]:
        """The text in pieces, with every kind of line end as a line feed unless `as_written`."""
        decoder = self._decoder(as_written)
        with _readable(self.name):
            for chunk in self.chunks():
                yield _CUT_SHORT if chunk is None else decoder.decode(chunk)
            yield decoder.decode(b"", final=True)

    def lines(self, as_written: bool = False) -> Iterator[str]:
        """Each line without its end. The last is what follows the last line end, often nothing."""
        count, rest = 0, ""
        for block in self.blocks(as_written):
            lines = block.split("\n")
            lines[0] = rest + lines[0]
            if len(lines[0]) > MAX_RECORD:
                raise self.too_long(count + 1)
            rest = lines.pop()
            count += len(lines)
            yield from lines
        yield rest


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        cause = f"{name} is not in the encoding that the settings give."
        raise SourceError(cause, "Save it as UTF-8, or correct `read.encoding`.") from None
    except _DAMAGE as error:
        if why := getattr(error, "strerror", None):
            raise SourceError(f"{name} cannot be read: {why}.", "Check the path.") from None
        raise _damaged(name) from None


def _damaged(name: str) -> SourceError:
    return SourceError(f"{name} is damaged.", "Copy or download it again.")


def streams_of(path: Path, encoding: str, is_stored: IsStored = nothing_stored) -> list[Stream]:
    """The file itself or, of a container, the members that may hold posts."""
    with _readable(str(path)):
        if path.is_dir() and (files := small_files(path, is_stored)):
            parts = tuple(_of_file(file, encoding) for file in files)
            return [replace(_of_file(path, encoding), parts=parts)]
        beside = tuple(_of_file(other, encoding) for other in companions(path))
        whole = _of_file(path, encoding, *beside)
        if tar_archive.recognizes(whole.start):
            unpacked = (chunk for chunk in whole.chunks() if chunk)
            return _members(whole, tar_archive.members(path, unpacked))
        if not whole.start.startswith(zip_archive.MAGIC):
            return [whole]
        members = zip_archive.members(path)
        if workbook.MAIN_PART in members:
            return _sheets(path, members)
        if {"[Content_Types].xml", "mimetype"} & members.keys():
            cause = "is a document, or a workbook that is not .xlsx."
            raise whole.error(cause, "Save it as .xlsx or as CSV UTF-8.")
        return _members(whole, members)


def _of_file(path: Path, encoding: str, *beside: Stream) -> Stream:
    return Stream(str(path), partial(_opened, path), encoding, companions=beside)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    with path.open("rb") as file:
        yield file, file.tell


def _members(container: Stream, members: dict[str, Opener]) -> list[Stream]:
    files = {PurePosixPath(name): opener for name, opener in members.items()}
    if not 0 < len(data := data_members(files)) <= MAX_MEMBERS:
        cause = f"holds {len(data):,} data files, where 1 to {MAX_MEMBERS:,} are read."
        raise container.error(cause, "Unpack it, and name the files or the folder with the posts.")

    def member(file: PurePosixPath, *beside: Stream) -> Stream:
        name = f"{container.name}/{file}"
        return Stream(name, files[file], container.encoding, str(file), beside)

    extras = sorted(file for file in files if ARCHIVE_COMPANION.fullmatch(file.name))
    return [member(file, *(member(x) for x in extras if x.parent == file.parent)) for file in data]


def _sheets(path: Path, parts: dict[str, Opener]) -> list[Stream]:
    for opener in parts.values():  # within the limits, before a library unpacks them with none
        deque(Stream(str(path), opener, "utf-8", is_sheet=True).chunks(), maxlen=0)
    sheets = workbook.members(path, max(SMALL, MAX_EXPANSION * path.stat().st_size))
    return [
        Stream(f"{path} (sheet {number})", opener, "utf-8", title, is_sheet=True)
        for number, (title, opener) in enumerate(sheets.items(), 1)
    ]
