"""A workspace's source files, and what is new in its sources. Imports no data library."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import filterfalse
from pathlib import Path

from tagdrift.digests import digest
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.manifests import LIVE_SOURCES, REMOVALS, SPOOL, Spool
from tagdrift.sources.files import IsStored, find_files, signature
from tagdrift.storage.manifest import HYDRATE, Parts
from tagdrift.storage.workspace import INBOX, Workspace

# Every data frame is this one source, so that a post given again replaces its earlier row.
FRAME = f"{INBOX}/data-frame.parquet"


@dataclass(frozen=True)
class SourceFile:
    source: str  # the entry of the settings that led to it
    path: Path
    key: str  # names its store
    fingerprint: str


def all_sources(workspace: Workspace) -> list[str]:
    live = [name for name, spool in LIVE_SOURCES.items() if spool(workspace).read(SPOOL, Spool)]
    return list(dict.fromkeys([*workspace.settings.sources, INBOX, *live]))


def stored_paths(workspace: Workspace) -> IsStored:
    """For paths outside the workspace, which are recorded as they are."""
    keys = cache(lambda: set(workspace.source_keys()))

    def is_stored(path: Path) -> bool:
        if (key := digest(str(path))) not in keys():
            return False
        store = workspace.source(key)
        return bool(store.version(HYDRATE) or store.orphans())

    return is_stored


def source_files(workspace: Workspace, sources: Iterable[str]) -> list[SourceFile]:
    """Each file once, however many sources lead to it."""
    options, is_stored = workspace.settings.read.model_dump(), stored_paths(workspace)
    found: dict[Path, SourceFile] = {}
    for source in filterfalse(LIVE_SOURCES.__contains__, sources):
        for path in find_files(str(workspace.root / Path(source).expanduser()), is_stored):
            if path not in found and not workspace.owns(path):
                key = digest(workspace.portable(path))
                fingerprint = digest(signature(path, is_stored), options)
                found[path] = SourceFile(source, path, key, fingerprint)
    return list(found.values())


def unread_files(state: WorkspaceState, sources: Iterable[str] | None = None) -> list[SourceFile]:
    """Files that are new, have changed, or were read under other settings."""
    workspace, read = state.workspace, state.hydrated
    return [
        file
        for file in source_files(workspace, all_sources(workspace) if sources is None else sources)
        if file.key not in read
        or read[file.key].fingerprint != file.fingerprint
        or not workspace.source(file.key).holds(read[file.key])
    ]


def has_unmerged_rows(state: WorkspaceState) -> bool:
    """Whether answers or live posts are in the workspace, and not yet in their sources."""
    is_behind = any(map(state.groups_behind, state.hydrated.values()))
    return is_behind or has_live_posts(state.workspace)


def has_live_posts(workspace: Workspace) -> bool:
    """Whether any wait in a spool."""
    spools = (spool(workspace).read(SPOOL, Spool) for spool in LIVE_SOURCES.values())
    return any(spool and spool.rows for spool in spools)


def has_notices(workspace: Workspace) -> bool:
    return workspace.collected().read(REMOVALS, Parts) is not None
