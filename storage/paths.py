"""Paths that are asked for again and again."""

from functools import lru_cache
from pathlib import Path


@lru_cache(maxsize=16_384)
def joined(folder: Path, name: str) -> Path:
    """`folder / name`, which takes pathlib longer than reading a manifest does."""
    return folder / name
