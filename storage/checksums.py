"""Telling a stored file from a damaged one.

A data file has the digest of its contents in its name. A document, such as a manifest, has it as
its first field, and a spare copy beside it, which also tells a lost document from a removed one.
"""

import hashlib
import logging
import re
from functools import lru_cache
from pathlib import Path

from tagdrift.digests import file_digest
from tagdrift.errors import DamagedFile
from tagdrift.storage.atomic import draft, write_text

log = logging.getLogger(__name__)

SPARE = ".spare"

_CHECKSUM = re.compile(rb'\{"sha256": "([0-9a-f]{16})",')
_FORMAT_1_OPENINGS = b'{\n "fingerprint":', b'{"format":1,'  # documents that have no checksum


def damaged(path: Path) -> DamagedFile:
    return DamagedFile(
        f"{path} is {'damaged' if path.exists() else 'missing'}.",
        "Run `tagdrift repair`, and then `tagdrift run`.",
    )


def stamp(path: Path) -> str | None:
    """Changes whenever a file or folder is written to. None if it is missing."""
    try:
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        stats = [file.stat() for file in files]
    except FileNotFoundError:
        return None
    return " ".join(f"{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ctime_ns}" for stat in stats)


def matches_digest(path: Path) -> bool:
    try:
        return file_digest(path) in path.name
    except FileNotFoundError:
        return False


def is_intact(path: Path) -> bool:
    """As `matches_digest`, but a process reads each file once for as long as it is unchanged."""
    return _matched_digest(path, stamp(path))


@lru_cache(maxsize=65_536)
def _matched_digest(path: Path, _stamp: str | None) -> bool:
    return matches_digest(path)


@lru_cache(maxsize=16_384)
def spare_of(document: Path) -> Path:
    return document.with_name(f".{document.stem}{SPARE}")


def read_document(path: Path) -> bytes | None:
    """Its JSON, without the checksum. None if it was never written, or was removed on purpose."""
    for _ in range(2):  # a writer may have put both in place between our two looks
        try:
            stored = path.read_bytes()
        except FileNotFoundError:
            if not spare_of(path).exists():
                return None
        else:
            if checksum := _CHECKSUM.match(stored):
                body = b"{" + stored[checksum.end() :]
                if _checksum(body) == checksum[1].decode():
                    return body
            elif stored.startswith(_FORMAT_1_OPENINGS):
                return stored
    raise damaged(path)


def write_document(path: Path, json: str) -> None:
    """A kill may leave it without a spare, but never with an outdated one."""
    text = f'{{"sha256": "{_checksum(json.encode())}",{json[1:]}'
    spare_of(path).unlink(missing_ok=True)
    write_text(path, text)
    with draft(path.parent) as spare:
        spare.touch(mode=path.stat().st_mode & 0o777)
        spare.write_text(text, encoding="utf-8")
        spare.replace(spare_of(path))


def remove_document(path: Path) -> None:
    spare_of(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def has_spare(path: Path) -> bool:
    try:
        return spare_of(path).read_bytes() == path.read_bytes()
    except FileNotFoundError:
        return False


def repair_document(path: Path) -> bool:
    """Writes a document and its spare again from whichever is intact, if either is."""
    for copy in (path, spare_of(path)):
        try:
            if json := read_document(copy):
                if copy != path:  # first, as writing a document begins by removing its spare
                    log.warning("%s It is taken from its spare.", damaged(path).cause)
                    write_text(path, copy.read_text(encoding="utf-8"))
                write_document(path, json.decode())
                return True
        except (DamagedFile, UnicodeDecodeError):
            continue
    return False


def _checksum(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:16]
