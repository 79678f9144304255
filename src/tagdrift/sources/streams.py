"""A file, or a member of a zip, as unpacked text within limits."""

import gzip
import io
import math
import re
import zipfile
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, getincrementaldecoder
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any

from backports import zstd

from tagdrift.errors import SourceError
from tagdrift.sources.files import ARCHIVE_COMPANION, ARCHIVE_POSTS, companions, is_data

MAX_RECORD = 16 << 20  # characters in a line, a row or a JSON value
MAX_EXPANSION = 800  # of packed data, once it has unpacked to more than `SMALL`
SMALL = 4 << 20
MAX_MEMBERS = 1_000  # data files in a zip
BLOCK = 1 << 18

# Bytes that are no text are decoded to these, so that they spoil only their own line.
UNDECODED = re.compile("[\udc80-\udcff]")
_CUT_SHORT = "\udcff"
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\x50\x2a\x4d\x18": zstd.open,  # pzstd starts with a frame to skip
}
_DAMAGE = (OSError, EOFError, zlib.error, zstd.ZstdError, zipfile.BadZipFile, NotImplementedError)


@dataclass(frozen=True)
class Stream:
    """Bytes that can be read again from their start."""

    name: str  # for messages
    path: Path
    encoding: str
    member: str | None = None
    companions: tuple["Stream", ...] = ()

    def error(self, cause: str, remedy: str, line: int | None = None) -> SourceError:
        place = f"{self.name}, line {line}," if line else self.name
        return SourceError(f"{place} {cause}", remedy)

    def too_long(self, line: int | None = None) -> SourceError:
        cause = f"holds a line or record of over {MAX_RECORD >> 20} MB."
        return self.error(cause, "Save it with one post on each line.", line)

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], Callable[[], int]]]:
        """The unpacked bytes, and a function that says how far the file on disk has been read."""
        with _readable(self.name), ExitStack() as stack:
            data: Any = stack.enter_context(self.path.open("rb"))
            on_disk, start = data, 0
            if self.member:
                archive = stack.enter_context(zipfile.ZipFile(data))
                start = archive.getinfo(self.member).header_offset
                data = stack.enter_context(archive.open(self.member))
            for magic, unpack in _UNPACKERS.items():
                if data.peek(4).startswith(magic):
                    data = stack.enter_context(unpack(data))
                    break
            yield data, lambda: on_disk.tell() - start

    def _chunks(self, most_on_disk: float = math.inf) -> Iterator[bytes | None]:
        """Ends with None where packed data was cut short."""
        with self.open() as (data, packed):
            size = 0
            try:
                while chunk := data.read1(BLOCK):  # type: ignore[attr-defined]
                    size += len(chunk)
                    if size > max(SMALL, MAX_EXPANSION * packed()):
                        cause = f"unpacks to over {MAX_EXPANSION} times its size."
                        raise self.error(cause, "If it does hold posts, unpack it first.")
                    yield chunk
                    if size >= BLOCK and packed() >= most_on_disk:
                        return
            except EOFError:
                yield None

    @cached_property
    def start(self) -> bytes:
        """Unpacks more than it keeps, so that a file which swells is refused at once."""
        start = b""
        for chunk in self._chunks(most_on_disk=BLOCK):
            if len(start) < BLOCK:
                start += chunk or b""
        return start

    @cached_property
    def is_utf8(self) -> bool:
        """Whether the file says or shows that it is, whatever the settings say of other files."""
        lines = self.start.decode(errors="surrogateescape").split("\n")
        votes = (-1 if UNDECODED.search(line) else 1 for line in lines if not line.isascii())
        return self.start.startswith(BOM_UTF8) or sum(votes) > 0

    def _decoder(self) -> io.IncrementalNewlineDecoder:
        encoding, errors = "utf-8-sig" if self.is_utf8 else self.encoding, "surrogateescape"
        if self.start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            encoding, errors = "utf-16", "replace"
        decoder = getincrementaldecoder(encoding)(errors)
        return io.IncrementalNewlineDecoder(decoder, translate=True)

    @cached_property
    def head(self) -> str:
        """Enough of the text to tell its layout by."""
        with _readable(self.name):
            return self._decoder().decode(self.start, final=True)

    def blocks(self) -> Iterator[str]:
        """The text in pieces, with every kind of line end as a line feed."""
        decoder = self._decoder()
        with _readable(self.name):
            for chunk in self._chunks():
                yield _CUT_SHORT if chunk is None else decoder.decode(chunk)
            yield decoder.decode(b"", final=True)

    def lines(self) -> Iterator[str]:
        """Each line without its end. The last is what follows the last line end, often nothing."""
        count, rest = 0, ""
        for block in self.blocks():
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
        raise SourceError(f"{name} is damaged.", "Copy or download it again.") from None


def streams_of(path: Path, encoding: str) -> list[Stream]:
    """The file itself or, of a zip, the members that may hold posts."""
    with _readable(str(path)), path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04":
            beside = tuple(Stream(str(other), other, encoding) for other in companions(path))
            return [Stream(str(path), path, encoding, companions=beside)]
        with zipfile.ZipFile(file) as archive:
            return _members(path, archive, encoding)


def _members(path: Path, archive: zipfile.ZipFile, encoding: str) -> list[Stream]:
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise SourceError(f"{path} is a workbook or a document.", "Save it as CSV UTF-8.")
    if any(info.flag_bits & 1 for info in archive.infolist()):
        raise SourceError(f"{path} is locked with a password.", "Unpack it first.")
    files = {PurePosixPath(name): name for name in archive.namelist() if not name.endswith("/")}
    data = sorted(file for file in files if is_data(file, file.parent / "outbox.json" in files))
    data = [file for file in data if ARCHIVE_POSTS.fullmatch(file.name)] or data
    if not 0 < len(data) <= MAX_MEMBERS:
        cause = f"{path} holds {len(data):,} data files, where 1 to {MAX_MEMBERS:,} are read."
        raise SourceError(cause, "Unpack it, and name the files or the folder with the posts.")

    def member(file: PurePosixPath, *beside: Stream) -> Stream:
        return Stream(f"{path}/{file}", path, encoding, files[file], beside)

    extras = sorted(file for file in files if ARCHIVE_COMPANION.fullmatch(file.name))
    return [member(file, *(member(x) for x in extras if x.parent == file.parent)) for file in data]
