"""Finding the damaged files of a workspace. Only the note of what is sound is written here."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tagdrift.errors import DamagedFile
from tagdrift.storage.atomic import write_text
from tagdrift.storage.checksums import matches_digest, read_document, spare_of, stamp
from tagdrift.storage.identity import IDENTITY
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import ArtifactStore
from tagdrift.storage.workspace import Workspace

_VERIFIED = "verified.json"  # the stamp that each data file had when it last matched its digest


@dataclass(frozen=True)
class Damage:
    store: ArtifactStore
    path: Path

    @property
    def is_manifest(self) -> bool:
        return self.path == self.store.manifest_path(self.path.stem)


@dataclass
class Verification:
    files: int = 0
    damage: list[Damage] = field(default_factory=list)
    bad_spares: list[Path] = field(default_factory=list)  # of manifests that are sound


def verify(workspace: Workspace, everything: bool = False) -> Verification:
    """Checks every manifest, and the data files that have changed since they were last sound.

    A damaged file drops out of the note, so the next check finds it too, changed or not.
    """
    noted, sound = _read_note(workspace), {}
    found = Verification(bad_spares=_bad_spare(workspace.root / IDENTITY))
    for store in workspace.stores(with_receipts=everything):
        for path in _named_files(store, found):
            name, now = workspace.portable(path), stamp(path)
            if now and ((noted.get(name) == now and not everything) or matches_digest(path)):
                sound[name] = now
            elif path in _named_files(store, Verification()) and not matches_digest(path):
                found.damage.append(Damage(store, path))  # and not just swapped meanwhile
    found.files += len(sound)
    if sound != noted and workspace.exists:
        with suppress(OSError):  # on a read-only or full disk, they are only hashed again
            write_text(workspace.state(_VERIFIED), json.dumps(sound))
    return found


def _named_files(store: ArtifactStore, found: Verification) -> Iterator[Path]:
    files: set[str] = set()
    for name in store.manifest_names():
        try:
            if manifest := store.read(name, Manifest):
                files.update(manifest.files.values())
                found.files += 1
                found.bad_spares += _bad_spare(store.manifest_path(name))
        except DamagedFile:
            found.damage.append(Damage(store, store.manifest_path(name)))
    return (store.folder / file for file in sorted(files))


def _bad_spare(document: Path) -> list[Path]:
    try:
        read_document(spare := spare_of(document))
    except DamagedFile:
        return [spare]
    return []


def _read_note(workspace: Workspace) -> dict[str, str]:
    try:
        return dict(json.loads(workspace.state(_VERIFIED).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
