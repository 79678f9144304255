"""Short, stable names for contents."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

_LENGTH = 16


def digest(*parts: object) -> str:
    """A digest of anything that JSON can hold, whatever the order of its keys."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:_LENGTH]


def file_digest(path: Path) -> str:
    """Of a file's contents, or of the names and contents of all that a folder holds."""
    if path.is_dir():
        return digest({entry.name: file_digest(entry) for entry in path.iterdir()})
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]


def text_hashes(texts: Iterable[str]) -> memoryview:
    """An unsigned 64-bit hash of each text, the same in every process and release."""
    hashes = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return memoryview(b"".join(hashes)).cast("Q")


def texts_digest(texts: Iterable[str]) -> str:
    return hashlib.sha256(text_hashes(texts)).hexdigest()[:_LENGTH]
