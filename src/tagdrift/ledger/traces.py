"""Finding marked posts in every table of a workspace, whatever its kind."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from tagdrift.ledger.tombstones import NAMING_COLUMNS, Tombstones, content_names
from tagdrift.posts.hashtags import cleaned_texts
from tagdrift.posts.identity import is_repeat
from tagdrift.posts.names import is_issued
from tagdrift.posts.schema import POST, week_of
from tagdrift.storage.manifest import PRUNED, Manifest
from tagdrift.storage.store import ArtifactStore, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

TRACE = pl.Schema(
    {
        **dict.fromkeys([*NAMING_COLUMNS, "week", "text", "cleaned"], pl.String()),
        "created_at": POST["created_at"],
        "is_as_written": pl.Boolean(),  # a week's copy has lost its hashtags and links
    }
)
_IS_A_PLATFORMS = pl.col("listed_id").is_not_null() | is_issued(pl.col("id"))


@dataclass
class Traces:
    tombstones: Tombstones
    rows: pl.DataFrame  # a `TRACE` for each marked row; only a post's has a week
    zone: str
    stores: Counter[str] = field(default_factory=Counter)
    pruned: set[Week] = field(default_factory=set)  # weeks that held one before they were pruned
    files: Counter[Path] = field(default_factory=Counter)
    files_checked: int = 0

    @property
    def posts(self) -> pl.DataFrame:
        rows = self.rows.drop_nulls("week")
        return rows.filter(~is_repeat(rows.with_columns(text="cleaned"), self.zone))

    @property
    def weeks(self) -> list[Week]:
        return sorted({*map(Week, self.rows["week"].drop_nulls().unique()), *self.pruned})

    def are_in(self, store: ArtifactStore, name: str) -> bool:
        return store.folder / name in self.files


def tables(stores: Iterable[ArtifactStore]) -> Iterator[tuple[Path, pl.LazyFrame]]:
    """Each Parquet file that a manifest names."""
    for store in stores:
        for name in sorted(store.data_files()):
            path = store.folder / name
            # One that is lost for good holds nothing; one that was swapped has a successor.
            if path.suffix == ".parquet" and (path.exists() or name not in store.data_files()):
                yield (
                    path,
                    pl.scan_parquet(store.checked(name), glob=False, hive_partitioning=False),
                )


@retry_on_swap
def find_traces(
    workspace: Workspace, tombstones: Tombstones, among: list[ArtifactStore] | None = None
) -> Traces:
    traces = Traces(tombstones, TRACE.to_frame(), workspace.settings.read.timezone)
    found = [TRACE.to_frame()]
    for path, table in tables(workspace.stores() if among is None else among):
        traces.files_checked += 1
        if len(rows := _marked(table, tombstones)):
            found.append(rows)
            traces.files[path] = rows.height
            traces.stores[_store_of(workspace, path)] += rows.height
    traces.rows = pl.concat(found, how="diagonal").rechunk()
    traces.pruned = {week for week in workspace.weeks() if _held(workspace.week(week), tombstones)}
    return traces


def follow_traces(
    workspace: Workspace, tombstones: Tombstones, among: list[ArtifactStore] | None = None
) -> Traces:
    """Also marks what a marked row says, and each of its ids: a list's, a version's, a copy's."""
    while True:
        traces = find_traces(workspace, tombstones, among)
        wider = tombstones | Tombstones.of_ids(tombstones.key, traces.rows.filter(_IS_A_PLATFORMS))
        as_written = traces.rows.drop_nulls("week").filter("is_as_written")
        wider |= Tombstones.of(tombstones.key, content_names(as_written, traces.zone))
        if len(wider) == len(tombstones):
            return traces
        tombstones = wider


def _marked(table: pl.LazyFrame, tombstones: Tombstones) -> pl.DataFrame:
    if "versions" in table.collect_schema():  # each id of an edited post stands for the post
        table = table.explode("versions", empty_as_null=True).rename({"versions": "listed_id"})
    columns = table.collect_schema().names()
    if not (naming := [name for name in NAMING_COLUMNS if name in columns]):
        return pl.DataFrame()
    week = week_of() if "created_at" in columns else pl.lit(None, pl.String)
    if "reason" in columns:  # a look-up that gave no post
        week = pl.when(pl.col("reason").is_null()).then(week)
    said = [name for name in ("created_at", "text") if name in columns]
    rows = table.select(*naming, *said, *{"reason"}.intersection(columns)).collect()
    is_marked = tombstones.name(rows)
    found = rows.filter(is_marked).select(
        *naming, *said, week=week, is_as_written="week" not in columns
    )
    if len(found) and {"text", "spellings"} <= set(columns):
        spellings = table.select("spellings").collect().filter(is_marked)
        texts = spellings.with_columns(found["text"].fill_null(""))
        found = found.with_columns(cleaned=cleaned_texts(texts))
    return found


def _held(store: ArtifactStore, tombstones: Tombstones) -> bool:
    pruned = store.read(PRUNED, Manifest)
    return bool(
        pruned and pruned.files and tombstones.has(np.load(store.path(pruned, "marks"))).any()
    )


def _store_of(workspace: Workspace, path: Path) -> str:
    folders = path.relative_to(workspace.root).parts
    return folders[1] if folders[0] == "platforms" else folders[0]
