"""The one folder that holds everything. docs/architecture.md maps it."""

import logging
import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from filelock import BaseFileLock
from pydantic import ValidationError

from tagdrift.digests import digest
from tagdrift.errors import UsageError, WorkspaceError
from tagdrift.settings.document import edit_document, parse_settings, read_document
from tagdrift.settings.schema import Settings
from tagdrift.storage import checksums
from tagdrift.storage.atomic import write_text
from tagdrift.storage.identity import BACKUP_MARK, FORMAT, IDENTITY, Identity, read_identity
from tagdrift.storage.locks import lock_at
from tagdrift.storage.manifest import ANSWERS, HYDRATE, LEDGER, Manifest
from tagdrift.storage.paths import joined
from tagdrift.storage.store import ArtifactStore
from tagdrift.weeks import Week

log = logging.getLogger(__name__)
SETTINGS = "tagdrift.toml"
CATALOG = "catalog.duckdb"
INBOX = "inbox"
VARIABLE = "TAGDRIFT_WORKSPACE"
RESTORING = "restoring"  # in place of workspace.json, until a restore has finished
STORE_FOLDERS = ("encoders", "erasures", "models", "platforms", "sources", "studies", "weeks")
_SPARE = checksums.spare_of(Path(IDENTITY)).name
_OURS = (SETTINGS, CATALOG, IDENTITY, _SPARE, "locks", "state", *STORE_FOLDERS)


def default_root() -> str:
    return os.environ.get(VARIABLE) or "workspace"


@dataclass(frozen=True)
class Workspace:
    root: Path
    settings: Settings  # as they were when it was opened
    flow_run: str | None = None  # stamped on what is written

    @classmethod
    def at(cls, root: str | os.PathLike[str]) -> Self:
        """The workspace in `root`, which need not have been made yet. Nothing is written."""
        workspace = cls.unchecked(root)
        if workspace.exists:
            read_identity(workspace.root / IDENTITY)
            if not (workspace.root / SETTINGS).exists():  # the defaults name another encoder
                raise WorkspaceError(
                    f"{workspace.root / SETTINGS} is missing.",
                    "Copy it from a backup, or write it again. An empty file gives the defaults.",
                )
        return workspace

    @classmethod
    def unchecked(cls, root: str | os.PathLike[str]) -> Self:
        """As `at`, for the commands that find and repair damage."""
        root = Path(root).expanduser().resolve()
        if set(str(root)) & set("?%"):
            raise WorkspaceError(
                f"{root} has a ? or a % in it, which a database's address cannot hold.",
                "Name another folder with --workspace.",
            )
        return cls(root, parse_settings(read_document(root / SETTINGS), root / SETTINGS))

    @classmethod
    def open(cls, root: str | os.PathLike[str]) -> Self:
        workspace = cls.at(root)
        workspace._require_no_restore()
        if not workspace.exists:
            raise WorkspaceError(
                f"There is no workspace in {workspace.root}.",
                "Name yours with --workspace, or make one with `tagdrift run FILE`.",
            )
        return workspace

    @property
    def exists(self) -> bool:
        if (self.root / IDENTITY).is_file() or (self.root / _SPARE).is_file():
            return True
        # It may have lost both, and with them the ledger's key.
        is_a_copy = any((self.root / mark).exists() for mark in (BACKUP_MARK, RESTORING))
        return not is_a_copy and any(self.root.glob(f"sources/*/{HYDRATE}.json"))

    @property
    def identity(self) -> Identity:
        return read_identity(self.root / IDENTITY)

    def create(self) -> None:
        """Makes the workspace if there is none, keeping any settings already in its folder."""
        self._require_no_restore()
        if taken := self.foreign_entry():
            raise WorkspaceError(
                f"{self.root} is not a workspace, and already holds {taken}.",
                "Name a new or empty folder with --workspace.",
            )
        (self.root / INBOX).mkdir(parents=True, exist_ok=True)
        with self.swap_lock():
            if self.exists:
                return
            self.make_private()
            self.save_settings(lambda _: {})
            self.save_identity(Identity.new())
        self.upgrade()

    def _require_no_restore(self) -> None:
        if not self.exists and (self.root / RESTORING).exists():
            raise WorkspaceError(
                f"The restore into {self.root} did not finish.", "Run `tagdrift restore` again."
            )

    def make_private(self) -> None:
        """Closes the folder to other accounts, unless it is one that all share, such as /tmp."""
        mode = self.root.stat().st_mode
        with suppress(PermissionError):
            if not mode & stat.S_ISVTX:
                return self.root.chmod(mode & ~(stat.S_IRWXG | stat.S_IRWXO))
        return log.warning("%s is shared, so other accounts may read the posts.", self.root)

    def save_identity(self, identity: Identity) -> None:
        checksums.write_document(self.root / IDENTITY, identity.model_dump_json())

    def upgrade(self) -> None:
        """From format 1 to 2, which always has a ledger, so that a lost one is noticed."""
        if (identity := self.identity).format < FORMAT:
            with self.ledger().writing() as writer, self.swap_lock():
                ledger = writer.store.read(LEDGER, Manifest) or Manifest(fingerprint="")
                if ledger.files:
                    stored = writer.store.path(ledger, "entries").read_bytes()
                    ledger.files["spare"] = writer.add("spare.parquet", lambda f: f.write(stored))
                keyed = ledger.model_copy(update={"key_digest": digest(identity.key)})
                writer.publish(LEDGER, keyed)
                self.save_identity(identity.model_copy(update={"format": FORMAT}))

    def foreign_entry(self) -> str | None:
        """Something in a folder that is not yet a workspace, which a workspace would write over."""
        names = sorted({*_OURS, BACKUP_MARK} - {SETTINGS, IDENTITY, _SPARE, "locks"})
        paths = (self.root / name for name in names)
        taken = next((path.name for path in paths if path.is_file() or any(path.glob("*"))), None)
        return None if self.exists else taken  # another process may have just made it

    def with_settings(self, changes: Mapping[str, object]) -> Self:
        """The workspace as it would be with `changes`, which are checked and not saved."""
        return replace(self, settings=parse_settings(self._edited(changes), self.root / SETTINGS))

    def overriding(self, table: str, **options: object) -> Self:
        """With those of one run's options that are not None, whatever the settings say."""
        current = getattr(self.settings, table)
        given = {name: value for name, value in options.items() if value is not None}
        try:
            changed = current.model_validate(current.model_dump() | given)
        except ValidationError as error:
            first = error.errors()[0]
            option = str(first["loc"][0]).replace("_", "-")
            raise UsageError(f"--{option}: {first['msg']}.", "Give another value.") from None
        return replace(self, settings=self.settings.model_copy(update={table: changed}))

    def save_settings(self, changes: Callable[[Settings], Mapping[str, object]]) -> Self:
        """Saves what `changes` makes of the latest settings, losing no other process's edit."""
        with self.swap_lock():
            wanted = changes(self.with_settings({}).settings)
            changed = self.with_settings(wanted)
            write_text(self.root / SETTINGS, self._edited(wanted))
        return changed

    def _edited(self, changes: Mapping[str, object]) -> str:
        return edit_document(read_document(self.root / SETTINGS), changes)

    def portable(self, path: Path) -> str:
        """A path as it is recorded: relative if inside the workspace, which may be moved."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def locate(self, model: str) -> str:
        """A model's name or folder. One of ours is recorded as `models/STORE/FOLDER`."""
        is_ours = model.startswith("models/") and model.count("/") == 2  # a hub's name has one
        return str(self.root / model) if is_ours else model

    def owns(self, path: Path) -> bool:
        """Whether tagdrift writes there. The rest of the folder, inbox included, is the user's."""
        return any(path.is_relative_to(self.root / name) for name in _OURS)

    def state(self, name: str) -> Path:
        """A place for what is not the record: Prefect's and MLflow's stores, and notes on them."""
        return self.root / "state" / name

    def lock(self, name: str) -> BaseFileLock:
        return lock_at(self._lock_path(name))

    def swap_lock(self) -> BaseFileLock:
        """Held briefly by whoever swaps a manifest or removes a file."""
        return self.lock("swap")

    def week(self, week: Week) -> ArtifactStore:
        return self._store(f"weeks/{week}", lock=week)

    def source(self, key: str) -> ArtifactStore:
        # One lock for all, so that thousands of files can be read or refused together.
        return self._store(f"sources/{key}", lock="sources", owner=HYDRATE)

    def encoders(self) -> ArtifactStore:
        return self._store("encoders", lock="encoders")

    def model(self, name: str) -> ArtifactStore:
        return self._store(f"models/{name}", lock=name)

    def model_names(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("models/[!.]*/"))

    def study(self, name: str) -> ArtifactStore:
        return self._store(f"studies/{name}", lock=name)

    def studies(self, pattern: str = "[!.]*") -> list[ArtifactStore]:
        return [self.study(path.name) for path in sorted(self.root.glob(f"studies/{pattern}/"))]

    def lookups(self, group: str) -> ArtifactStore:
        return self._store(f"platforms/lookups/{group}", lock="sources", owner=ANSWERS)

    def spending(self) -> ArtifactStore:
        return self._store("platforms/spending", lock="sources")

    def collected(self) -> ArtifactStore:
        return self._store("platforms/collected", lock="collected")

    def posted(self) -> ArtifactStore:
        return self._store("platforms/posted", lock="posted")

    def ledger(self) -> ArtifactStore:
        return self._store("erasures/ledger", lock="ledger", owner=LEDGER)

    def receipts(self) -> ArtifactStore:
        return self._store("erasures/receipts", lock="erasure")

    def lookup_groups(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("platforms/lookups/[!.]*"))

    def weeks(self) -> list[Week]:
        return sorted(Week(path.name) for path in self.root.glob("weeks/[12]???-W[0-5][0-9]"))

    def source_keys(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("sources/" + "[0-9a-f]" * 16))

    def stores(self, with_receipts: bool = False) -> list[ArtifactStore]:
        """The ledger first, so that no backup takes an erasure for further on than it is."""
        models = map(self.model, self.model_names())
        results = [*map(self.week, self.weeks()), *models, *self.studies()]
        receipts = [self.receipts()] if with_receipts else []
        return [self.ledger(), self.encoders(), *self.record_stores(), *results, *receipts]

    def record_stores(self) -> list[ArtifactStore]:
        sources = map(self.source, self.source_keys())
        platforms = [*map(self.lookups, self.lookup_groups()), self.spending()]
        return [*sources, *platforms, self.collected(), self.posted()]

    def _store(self, folder: str, lock: str, owner: str | None = None) -> ArtifactStore:
        locks = self._lock_path(lock), self._lock_path("swap")
        return ArtifactStore(joined(self.root, folder), *locks, self.flow_run, owner)

    def _lock_path(self, name: str) -> Path:
        return joined(self.root, f"locks/{name}.lock")
