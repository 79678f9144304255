"""Reading the live sources as they grow."""

from collections.abc import Mapping

import polars as pl

from tagdrift.pipeline.intake.unbuilt import Unbuilt, unbuilt_rows
from tagdrift.pipeline.stages.index import Indexed
from tagdrift.platforms.manifests import LIVE_SOURCES, REMOVALS, SPOOL, Spool, spool_of
from tagdrift.platforms.spool import SPOOLED, deletions_after
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.tables import newer_parts, scan_parts
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


class Tail:
    """The rows that the `served` weeks lack. It is for one thread at a time."""

    def __init__(self, workspace: Workspace, served: Mapping[Week, Indexed]) -> None:
        self._workspace, self._served = workspace, served
        self._spools = {name: store_of(workspace) for name, store_of in LIVE_SOURCES.items()}
        self._versions: list[tuple[int, ...]] = []
        self._read: dict[str, Spool] = {}
        self._basis: list[object] = []
        self.is_cut = False  # whether there were too many rows to read them all

    @property
    def has_grown(self) -> bool:
        return self._versions_now() != self._versions

    def is_outdated(self) -> bool:
        """Whether rows may have left: by a run, an erasure or the limit on their number."""
        return _basis(unbuilt_rows(self._workspace, self._served)) != self._basis

    @retry_on_swap
    def all_rows(self) -> pl.DataFrame:
        versions = self._versions_now()
        found = unbuilt_rows(self._workspace, self._served)
        rows = pl.concat([SPOOLED.to_frame(), *(source.rows() for source in found.values())])
        if not self._versions:
            self._basis = _basis(found)
        self._versions, self._read = versions, {name: each.spool for name, each in found.items()}
        self.is_cut = any(source.skipped for source in found.values())
        return rows

    @retry_on_swap
    def new_rows(self) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
        """Those saved since the last call, with any number of earlier ones, and the deletions."""
        versions, read = self._versions_now(), {}
        parts, deletions = [SPOOLED.to_frame().lazy()], []
        for name, store in self._spools.items():
            earlier = self._read.get(name, Spool())
            spool = read[name] = spool_of(self._workspace, name)
            if spool.merged > earlier.saves:  # a run took some before they were seen
                return self.all_rows(), []
            if spool.saves > earlier.saves:
                saved = scan_parts(store, newer_parts(spool, earlier), SPOOLED)
                parts.append(saved.filter(pl.col("save") > earlier.saves))
                if store.version(REMOVALS):
                    deletions.append(deletions_after(store, earlier.saves))
        rows = pl.concat(parts).filter(pl.col("dropped").is_null()).collect()
        self._versions, self._read = versions, read
        return rows, deletions

    def _versions_now(self) -> list[tuple[int, ...]]:
        return [store.version(SPOOL) for store in self._spools.values()]


def _basis(sources: Mapping[str, Unbuilt]) -> list[object]:
    """What stays the same for as long as the spools only grow."""
    parts = (
        (name, found.files, found.spool.merged, found.skipped) for name, found in sources.items()
    )
    return [part for part in parts if any(part[1:])]
