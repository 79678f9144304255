"""Damaged results that a run, or the command that made them, makes again."""

import logging
from contextlib import suppress

from tagdrift.errors import DamagedFile
from tagdrift.pipeline.pins import saved_pin
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.stages.fit import ranker_name
from tagdrift.pipeline.stages.index import index_name
from tagdrift.storage.atomic import remove
from tagdrift.storage.checksums import damaged, remove_document
from tagdrift.storage.damage import Damage
from tagdrift.storage.manifest import PRUNED, Manifest
from tagdrift.storage.workspace import Workspace

log = logging.getLogger(__name__)


def drop_if_derived(workspace: Workspace, damage: Damage) -> bool:
    """Removes the file, so that its result is stale. False if it may be the only copy."""
    store, path = damage.store, damage.path
    if not _is_derived(workspace, damage):
        return False
    log.warning("%s It will be made again.", damaged(path).cause)
    # These stay, so that the week is refused until it is rebuilt, and not silently left out.
    rebuilt_by_a_run = {FILTER.name}
    with suppress(DamagedFile):
        if pin := saved_pin(workspace):
            rebuilt_by_a_run |= {index_name(pin.fingerprint), ranker_name(pin.fingerprint)}
    with workspace.swap_lock():
        for name in manifests_naming(damage).keys() - rebuilt_by_a_run:
            remove_document(store.manifest_path(name))
        (remove_document if damage.is_manifest else remove)(path)
    return True


def manifests_naming(damage: Damage) -> dict[str, Manifest]:
    naming = {}
    for name in damage.store.manifest_names():
        with suppress(DamagedFile):
            manifest = damage.store.read(name, Manifest)
            if manifest and damage.path.name in manifest.files.values():
                naming[name] = manifest
    return naming


def _is_derived(workspace: Workspace, damage: Damage) -> bool:
    room = damage.path.relative_to(workspace.root).parts[0]
    if room == "models":  # a neural one may have taken hours, and its weeks may be gone
        is_cheap = damage.store.folder.name.startswith("linear-")
        return is_cheap or damage.path.name.startswith("checkpoint")
    if room == "weeks":  # a pruned week keeps only what it can no longer give
        return not (damage.store.manifest_path(PRUNED).exists() or damage.path.stem == PRUNED)
    return room in ("encoders", "studies")
