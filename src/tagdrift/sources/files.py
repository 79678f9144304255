"""Which files a source names, and whether they have changed. Imports no data library."""

# Unlike pathlib, os.path and glob take any name or pattern without raising.
# ruff: noqa: PTH100, PTH110, PTH111, PTH112, PTH113, PTH207

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import filterfalse
from pathlib import Path, PurePath
from typing import TypeVar

File = TypeVar("File", bound=PurePath)
IsStored = Callable[[Path], bool]  # whether a workspace has read that file or folder by itself

# The files of a personal X archive that hold its posts, and those that complete them.
ARCHIVE_POSTS = re.compile(r".*tweets?(-part\d+)?\.js", re.IGNORECASE)
ARCHIVE_COMPANION = re.compile(r"(account|note-tweet(-part\d+)?)\.js", re.IGNORECASE)

_NOT_DATA = re.compile(
    r"""
    (\.|~\$).* | .*~ | _(success|(common_)?metadata) | __(macosx|pycache)__ | thumbs\.db
    | (readme|licen[cs]e|copying|changelog|notice|makefile)(\.\w+)?
    | (deleted|note|community|twitter-circle)-tweets?(-part\d+)?\.js
    | [\d_-]{19}_utc(\.txt|_comments\.json|_location\.txt)  # beside Instaloader's posts
    | .*\.( tmp|temp|part|partial|crdownload|download|swp|bak|lock|crc|md5|sha\d*|log|license
          | md|rst|html?|css|pdf|docx?|pptx?|tex|ya?ml|toml|ini|cfg|py|pyc|ipynb|r|rmd|sh
          | png|jpe?g|gif|webp|avif|heic|svg|ico|bmp|tiff?|mp[34]|m4[av]|mov|webm|wav|ogg
          | ttf|eot|woff2? )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_BESIDE_AN_OUTBOX = {"actor.json", "likes.json", "bookmarks.json"}
# An account downloaded from Instagram or Facebook: folders that it has, and the files of its posts.
_META_FOLDER = re.compile(r"(.*/|)(your_\w*(instagram|facebook)\w*|personal_information)/.*")
_META_POSTS = re.compile(r".*\b((content|media)/(posts_\d+|reels)|posts/your_posts\w*)\.json")

MANY_FILES = 200
SMALL_FILE = 32 << 10  # bytes
_JSON_OR_CSV = re.compile(r".*\.(json|jsonl|ndjson|csv|tsv)(\.(gz|zst|bz2|xz))?", re.IGNORECASE)


def nothing_stored(_: Path) -> bool:
    return False


def find_files(source: str, is_stored: IsStored = nothing_stored) -> list[Path]:
    """The data files of a file, a folder or a glob, as sorted absolute paths.

    A folder with many `small_files` is given in their place, and is read as one file.
    """
    if not source:
        return []
    pattern = os.path.expanduser(source)
    named = Path(os.path.abspath(pattern))
    if os.path.isfile(named):
        return [named]
    if os.path.isdir(named):
        return _gathered(_without_private(list(_walk(named))), is_stored)
    found: set[Path] = set()
    for path in (Path(os.path.abspath(match)) for match in glob.iglob(pattern, recursive=True)):
        matched = (folder for folder in path.parents if folder not in named.parents)
        if not all(map(_may_hold_data, matched)):
            continue
        if path.is_dir() and _may_hold_data(path):
            found.update(_walk(path))
        elif path.is_file() and is_data(path, (path.parent / "outbox.json").exists()):
            found.add(path)
    return _gathered(_without_private(list(found)), is_stored)


def small_files(folder: Path, is_stored: IsStored = nothing_stored) -> list[Path]:
    """Those that lie in the folder itself, such as one for each post.

    One that is stored by itself stays so, as the folder might give its posts other ids.
    """
    entries = {entry.name: entry for entry in os.scandir(folder)}
    files = (folder / name for name in sorted(entries) if _JSON_OR_CSV.fullmatch(name))
    return [
        file
        for file in files
        if is_data(file, "outbox.json" in entries)
        and entries[file.name].is_file()
        and entries[file.name].stat().st_size <= SMALL_FILE
        and not is_stored(file)
    ]


def _gathered(files: list[Path], is_stored: IsStored) -> list[Path]:
    found = set(files)
    for folder, count in Counter(file.parent for file in files).items():
        fewest = 1 if is_stored(folder) else MANY_FILES
        # Not in an inbox, of which a backup takes some files and leaves others.
        if count >= fewest and not any(map(_is_workspace, (folder, *folder.parents))):
            small = small_files(folder)
            is_whole = len(small) >= fewest and found.issuperset(small)
            if is_whole and (parts := list(filterfalse(is_stored, small))):
                found.difference_update(parts)
                found.add(folder)
    return sorted(found)


def _is_workspace(folder: Path) -> bool:
    return os.path.exists(folder / "tagdrift.toml")


def is_data(path: PurePath, beside_outbox: bool) -> bool:
    """Whether a file met in a folder or a zip may hold posts, going by its name."""
    if _NOT_DATA.fullmatch(path.name) or (beside_outbox and path.name in _BESIDE_AN_OUTBOX):
        return False
    return path.suffix.lower() != ".js" or bool(ARCHIVE_POSTS.fullmatch(path.name))


def data_members(files: Collection[File]) -> list[File]:
    """Those of a container's files that may hold posts, in order."""
    data = sorted(file for file in files if is_data(file, file.parent / "outbox.json" in files))
    return [file for file in data if ARCHIVE_POSTS.fullmatch(file.name)] or _without_private(data)


def _without_private(files: list[File]) -> list[File]:
    """Of a download from Meta only the posts, and never its messages or contacts."""
    roots = {match[1] for file in files if (match := _META_FOLDER.fullmatch(str(file)))}
    if not (roots and (posts := {file for file in files if _META_POSTS.fullmatch(str(file))})):
        return files
    inside = re.compile(f"({'|'.join(map(re.escape, roots))}).+/.+\\.json")
    return [file for file in files if file in posts or not inside.fullmatch(str(file))]


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if _may_hold_data(Path(parent, name))]
        paths = (Path(parent, name) for name in names)
        has_outbox = "outbox.json" in names
        yield from (path for path in paths if is_data(path, has_outbox) and path.is_file())


def _may_hold_data(folder: Path) -> bool:
    is_archive_viewer = folder.name == "assets" and (folder.parent / "data/account.js").exists()
    return not (_is_workspace(folder) or is_archive_viewer or _NOT_DATA.fullmatch(folder.name))


def companions(path: Path) -> list[Path]:
    """The files that are read together with `path`: an archive's account and long posts."""
    if path.suffix.lower() != ".js":
        return []
    return sorted(file for file in path.parent.iterdir() if ARCHIVE_COMPANION.fullmatch(file.name))


def signature(path: Path, is_stored: IsStored = nothing_stored) -> str:
    """A token that changes when the file or one of its companions does."""
    files = small_files(path, is_stored) if path.is_dir() else (path, *companions(path))
    stats = (file.stat() for file in files)
    return "+".join(f"{stat.st_size}-{stat.st_mtime_ns}" for stat in stats)
