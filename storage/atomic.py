"""Files that appear whole or not at all, also across a power cut."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DRAFTS = f".{'[0-9a-f]' * 32}.tmp"  # as a glob


@contextmanager
def draft(folder: Path) -> Iterator[Path]:
    """An unused name in `folder`, removed afterwards unless it has been put in place."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".{uuid.uuid4().hex}.tmp"
    try:
        yield path
    finally:
        remove(path)


def put_in_place(written: Path, target: Path) -> None:
    for path in (*written.rglob("*"), written):
        _flush(path)
    written.replace(target)
    _flush(target.parent)


def write_text(target: Path, text: str) -> None:
    with draft(target.parent) as path:
        with suppress(FileNotFoundError):  # settings may hold secrets, and have been made private
            path.touch(mode=target.stat().st_mode & 0o777 | 0o200)
        path.write_text(text, encoding="utf-8")
        put_in_place(path, target)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_private(target: Path, text: str) -> None:
    with draft(target.parent) as path:
        path.touch(mode=0o600)
        path.write_text(text)
        put_in_place(path, target)
