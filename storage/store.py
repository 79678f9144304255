"""The artifact store, and the one way to write: new files, a manifest naming them, a sweep."""

import fnmatch
import logging
import os
import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import BinaryIO, ParamSpec, TypeVar

from filelock import Timeout
from pydantic import ValidationError

from tagdrift.digests import file_digest
from tagdrift.errors import TransientError
from tagdrift.storage import checksums
from tagdrift.storage.atomic import draft, put_in_place, remove
from tagdrift.storage.checksums import SPARE, damaged, is_intact
from tagdrift.storage.locks import lock_at
from tagdrift.storage.manifest import PRUNED, Manifest
from tagdrift.storage.paths import joined

log = logging.getLogger(__name__)

Kind = TypeVar("Kind", bound=Manifest)
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_ATTEMPTS = 20
_SCRATCH = ".scratch"
_DATA_FILE = re.compile(r".+-[0-9a-f]{16}(\..+)?")
_DRAFT = re.compile(r"\.[0-9a-f]{32}\.tmp.*")
_NAMES_A_DATA_FILE = re.compile(r"-[0-9a-f]{16}\b")


class InputsChanged(Exception):
    """Another process changed what a result was being made from."""


def retry_on_swap(work: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For work that starts by reading manifests: it is done again if a swap takes its inputs."""

    @wraps(work)
    def retrying(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        missed = ""
        for _ in range(_ATTEMPTS):
            try:
                return work(*args, **kwargs)
            except InputsChanged:
                pass
            except FileNotFoundError as error:
                # By its message, as Polars and DuckDB give no `filename`. No swap takes one twice.
                if not _NAMES_A_DATA_FILE.search(str(error)) or str(error) == missed:
                    raise
                missed = str(error)
            time.sleep(0.01)
        raise TransientError(
            "Other processes keep changing the files that this one reads.",
            "Try again when they are done.",
        )

    return retrying


@dataclass(frozen=True)
class ArtifactStore:
    """A folder of manifests and data. A data file lives as long as a manifest here names it."""

    folder: Path
    writer_lock: Path
    swap_lock: Path
    flow_run: str | None = None
    # The one manifest of a store whose data may have no other copy. Data without it is not swept,
    # unless a scratch folder shows that a writer was killed.
    owner: str | None = None

    def read(self, name: str, kind: type[Kind]) -> Kind | None:
        path = self.manifest_path(name)
        json = checksums.read_document(path)
        if json is None and name == self.owner and self.orphans():
            raise damaged(path)
        try:
            return kind.model_validate_json(json) if json else None
        except ValidationError:
            raise damaged(path) from None

    def read_all(self, kind: type[Kind], pattern: str = "*") -> dict[str, Kind]:
        names = fnmatch.filter(self.manifest_names(), pattern)
        return {name: found for name in names if (found := self.read(name, kind))}

    def manifest_path(self, name: str) -> Path:
        return joined(self.folder, f"{name}.json")

    def version(self, name: str) -> tuple[int, ...]:
        """It changes when that manifest is swapped, and costs one `stat`."""
        try:
            found = self.manifest_path(name).stat()
        except FileNotFoundError:
            return ()
        return found.st_ino, found.st_mtime_ns, found.st_size

    def manifest_names(self) -> list[str]:
        """Those that are here, or should be."""
        files = self._listing()
        names = {file.removesuffix(".json") for file in fnmatch.filter(files, "[!.]*.json")}
        names.update(file[1 : -len(SPARE)] for file in fnmatch.filter(files, f".*{SPARE}"))
        return sorted(names | {self.owner} if self.owner else names)

    def path(self, manifest: Manifest, role: str) -> Path:
        """A data file to read, which has been checked against its digest."""
        return self.checked(manifest.files[role])

    def checked(self, file: str) -> Path:
        path = self.folder / file
        # One that no manifest names any more was swapped, which `retry_on_swap` deals with.
        if not is_intact(path) and file in self.data_files() and not is_intact(path):
            raise damaged(path)
        return path

    def location(self, manifest: Manifest, role: str) -> Path:
        """Where a data file is, for whoever names it and does not read it."""
        return self.folder / manifest.files[role]

    def holds(self, manifest: Manifest) -> bool:
        return all(joined(self.folder, name).exists() for name in manifest.files.values())

    def data_files(self) -> set[str]:
        manifests = self.read_all(Manifest).values()
        return {name for manifest in manifests for name in manifest.files.values()}

    def orphans(self) -> list[Path]:
        """The data files of a store that has lost its `owner`."""
        files = self._listing()
        if _SCRATCH in files or f"{self.owner}.json" in files:
            return []
        return [self.folder / file for file in files if _DATA_FILE.fullmatch(file)]

    def leftovers(self) -> list[Path]:
        """What no manifest names: replaced files, and those of a writer that was killed.

        Whatever else is in a store, someone else put there.
        """
        files = set(self._listing()) - self.data_files()
        names = [file for file in files if _DATA_FILE.fullmatch(file) or _DRAFT.fullmatch(file)]
        return [self.folder / name for name in [*names, *files & {_SCRATCH}]]  # the scratch last

    @contextmanager
    def writing(self) -> Iterator["Writer"]:
        """Waits to be the store's only writer, and sweeps it before and after."""
        lock = lock_at(self.writer_lock)
        try:
            held = lock.acquire(timeout=2)
        except Timeout:
            log.info("Waiting for another process that is writing %s.", self.writer_lock.stem)
            held = lock.acquire()
        with held:
            self._sweep()
            try:
                yield Writer(self)
            finally:
                self._sweep()

    def sweep_if_idle(self) -> None:
        """A writer that is at work has swept what earlier ones left, and will sweep its own."""
        with suppress(Timeout), lock_at(self.writer_lock).acquire(timeout=0):
            self._sweep()

    def withdraw(self, name: str) -> None:
        """Removes a result and its files without waiting for a writer, which may take hours."""
        with lock_at(self.swap_lock):
            before = self.data_files()
            checksums.remove_document(self.manifest_path(name))
            for file in before - self.data_files():
                remove(self.folder / file)

    def amend(self, name: str, manifest: Manifest, **changes: object) -> None:
        """Changes a manifest's notes, unless it has been replaced since it was read."""
        with lock_at(self.swap_lock):
            if self.read(name, type(manifest)) == manifest:
                text = manifest.model_copy(update=changes).model_dump_json(indent=1)
                checksums.write_document(self.manifest_path(name), text)

    def _listing(self) -> list[str]:
        try:
            return os.listdir(self.folder)  # noqa: PTH208 (many times faster, and called often)
        except FileNotFoundError:
            return []

    def _sweep(self) -> None:
        Writer(self).sweep()
        if self.folder.exists() and not any(self.folder.iterdir()):
            self.folder.rmdir()


class Writer:
    def __init__(self, store: ArtifactStore) -> None:
        self.store = store
        self.earlier_seconds = 0.0  # spent on this result by runs that were cut short
        self._started = time.perf_counter()

    def add(self, name: str, write: Callable[[BinaryIO], object]) -> str:
        """Writes a data file and returns its name: `name` with a digest of its contents."""
        self._mark_at_work()
        stem, _, suffix = name.partition(".")
        with draft(self.store.folder) as path:
            with path.open("wb") as file:
                write(file)
            target = path.with_name(f"{stem}-{file_digest(path)}.{suffix}")
            put_in_place(path, target)
        return target.name

    def add_folder(self, name: str, write: Callable[[Path], object]) -> str:
        """As `add`, for data that another program expects as a folder."""
        with draft(self.store.folder) as path:
            path.mkdir()
            write(path)
            target = path.with_name(f"{name}-{file_digest(path)}")
            if not is_intact(target):
                remove(target)
                put_in_place(path, target)
        return target.name

    def sweep(self) -> None:
        """Removes replaced files now, for a writer that goes on for hours."""
        for path in self.store.leftovers():
            remove(path)

    def scratch(self) -> Path:
        """A folder for intermediate files, which the sweep removes."""
        folder = self.store.folder / _SCRATCH
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def publish(
        self, name: str, manifest: Manifest, wanted: Callable[[], str | None] | None = None
    ) -> None:
        """Swaps the manifest in, if its fingerprint is still the `wanted` one."""
        now = time.perf_counter()
        seconds = round(self.earlier_seconds + now - self._started, 3)
        stamps = {"seconds": seconds, "flow_run": self.store.flow_run}
        text = manifest.model_copy(update=stamps).model_dump_json(indent=1)
        with lock_at(self.store.swap_lock):
            if wanted and wanted() != manifest.fingerprint:
                raise InputsChanged
            checksums.write_document(self.store.manifest_path(name), text)

    def retract(self, *names: str) -> None:
        self._mark_at_work()
        with lock_at(self.store.swap_lock):
            for name in names:
                checksums.remove_document(self.store.manifest_path(name))

    def retract_data(self, keep: Collection[str] = ()) -> None:
        """Retracts whatever has files, under every encoder. Scores and counts stay."""
        with_files = [name for name, found in self.store.read_all(Manifest).items() if found.files]
        self.retract(*(name for name in with_files if name not in {*keep, PRUNED}))

    def _mark_at_work(self) -> None:
        if self.store.owner:
            self.scratch()
