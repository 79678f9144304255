"""The one way to write: new files, then a manifest that names them, then the old files go."""

import logging
import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import ValidationError

from tagdrift.digests import file_digest
from tagdrift.errors import WorkspaceError
from tagdrift.storage.atomic import draft, put_in_place, remove, write_text
from tagdrift.storage.manifests import PRUNED, Manifest

log = logging.getLogger(__name__)
Kind = TypeVar("Kind", bound=Manifest)
Result = TypeVar("Result")

_ATTEMPTS = 20
# Data files, drafts and the scratch folder. Whatever else is on a shelf, someone else put there.
_OURS = re.compile(r".+-[0-9a-f]{16}(\..+)?|\.[0-9a-f]{32}\.tmp.*|\.scratch")


class InputsMoved(Exception):
    """Another process changed what a result was being made from."""


def lock_at(path: Path) -> BaseFileLock:
    """An OS lock, so it ends with its process. The thread that holds it may take it again."""
    path.parent.mkdir(exist_ok=True)
    return FileLock(path, is_singleton=True)


def despite_swaps(work: Callable[[], Result]) -> Result:
    """Does `work`, which starts by reading manifests, again if a swap takes its inputs away."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return work()
        except (FileNotFoundError, InputsMoved):
            time.sleep(0.01)
    return work()


@dataclass(frozen=True)
class Shelf:
    """A folder of manifests and data. A data file lives as long as a manifest here names it."""

    folder: Path
    writer_lock: Path
    swap_lock: Path
    flow_run: str | None = None

    def read(self, name: str, kind: type[Kind]) -> Kind | None:
        path = self.folder / f"{name}.json"
        try:
            return kind.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            is_derived = self.folder.parent.name == "weeks" and name != PRUNED
            remedy = "Delete it and run again." if is_derived else "Copy it back from a backup."
            raise WorkspaceError(f"{path} is damaged.", remedy) from None

    def read_all(self, kind: type[Kind], pattern: str = "*") -> dict[str, Kind]:
        names = sorted(path.stem for path in self.folder.glob(f"{pattern}.json"))
        return {name: found for name in names if (found := self.read(name, kind))}

    def path(self, manifest: Manifest, role: str) -> Path:
        return self.folder / manifest.files[role]

    def holds(self, manifest: Manifest) -> bool:
        return all((self.folder / name).exists() for name in manifest.files.values())

    def damaged_files(self) -> list[Path]:
        """Those that are missing, or whose contents no longer match the digest in their name."""
        paths = (self.folder / name for name in sorted(self.data_files()))
        return [path for path in paths if not (path.exists() and file_digest(path) in path.name)]

    def data_files(self) -> set[str]:
        return {name for each in self.read_all(Manifest).values() for name in each.files.values()}

    def leftovers(self) -> list[Path]:
        """What no manifest names: replaced files, and those of a writer that was killed."""
        owned = self.data_files()
        paths = self.folder.glob("*")
        return [path for path in paths if _OURS.fullmatch(path.name) and path.name not in owned]

    @contextmanager
    def writing(self) -> Iterator["Writer"]:
        """Waits to be the shelf's only writer, and sweeps it before and after."""
        lock = lock_at(self.writer_lock)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            log.info("Waiting for another process that is writing %s.", self.writer_lock.stem)
            lock.acquire()
        try:
            self._sweep()
            try:
                yield Writer(self)
            finally:
                self._sweep()
        finally:
            lock.release()

    def _sweep(self) -> None:
        Writer(self).sweep()
        if self.folder.exists() and not any(self.folder.iterdir()):
            self.folder.rmdir()


class Writer:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.earlier_seconds = 0.0  # spent on this result by runs that were cut short
        self._started = time.perf_counter()

    def add(self, name: str, write: Callable[[BinaryIO], object]) -> str:
        """Writes a data file and returns its name: `name` with a digest of its contents."""
        stem, _, suffix = name.partition(".")
        with draft(self.shelf.folder) as path:
            with path.open("wb") as file:
                write(file)
            target = path.with_name(f"{stem}-{file_digest(path)}.{suffix}")
            put_in_place(path, target)
        return target.name

    def add_folder(self, name: str, write: Callable[[Path], object]) -> str:
        """As `add`, for data that another program expects as a folder."""
        with draft(self.shelf.folder) as path:
            path.mkdir()
            write(path)
            target = path.with_name(f"{name}-{file_digest(path)}")
            if not (target.exists() and file_digest(target) in target.name):
                remove(target)
                put_in_place(path, target)
        return target.name

    def sweep(self) -> None:
        """Removes replaced files now, for a writer that goes on for hours."""
        for path in self.shelf.leftovers():
            remove(path)

    def scratch(self) -> Path:
        """A folder for intermediate files, which the sweep removes."""
        folder = self.shelf.folder / ".scratch"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def publish(
        self, name: str, manifest: Manifest, wanted: Callable[[], str | None] | None = None
    ) -> None:
        """Swaps the manifest in, if its fingerprint is still the `wanted` one."""
        now = time.perf_counter()
        seconds = round(self.earlier_seconds + now - self._started, 3)
        stamps = {"seconds": seconds, "flow_run": self.shelf.flow_run}
        text = manifest.model_copy(update=stamps).model_dump_json(indent=1)
        with lock_at(self.shelf.swap_lock):
            if wanted and wanted() != manifest.fingerprint:
                raise InputsMoved
            write_text(self.shelf.folder / f"{name}.json", text)

    def retract(self, *names: str) -> None:
        with lock_at(self.shelf.swap_lock):
            for name in names:
                (self.shelf.folder / f"{name}.json").unlink(missing_ok=True)

    def retract_data(self, keep: Collection[str] = ()) -> None:
        """Retracts whatever has files, under every encoder. Scores and counts stay."""
        manifests = self.shelf.read_all(Manifest)
        self.retract(*(name for name, each in manifests.items() if each.files and name not in keep))
