"""Finding marked posts in every table of a workspace, whatever its kind."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from tagdrift.posts.hashtags import cleaned_texts
from tagdrift.posts.identity import is_repeat
from tagdrift.posts.names import is_issued
from tagdrift.posts.schema import POST
from tagdrift.storage.lookups import week_of
from tagdrift.storage.manifests import PRUNED, Manifest
from tagdrift.storage.marks import NAMING_COLUMNS, Marks, content_names
from tagdrift.storage.shelf import Shelf, despite_swaps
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
    marks: Marks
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

    def are_in(self, shelf: Shelf, name: str) -> bool:
        return shelf.folder / name in self.files


def tables(shelves: Iterable[Shelf]) -> Iterator[tuple[Path, pl.LazyFrame]]:
    """Each Parquet file that a manifest names."""
    for shelf in shelves:
        for name in sorted(shelf.data_files()):
            path = shelf.folder / name
            # One that is lost for good holds nothing; one that was swapped has a successor.
            if path.suffix == ".parquet" and (path.exists() or name not in shelf.data_files()):
                yield (
                    path,
                    pl.scan_parquet(shelf.checked(name), glob=False, hive_partitioning=False),
                )


def find_traces(workspace: Workspace, marks: Marks, among: list[Shelf] | None = None) -> Traces:
    def scan() -> Traces:
        traces = Traces(marks, TRACE.to_frame(), workspace.settings.read.timezone)
        found = [TRACE.to_frame()]
        for path, table in tables(workspace.shelves() if among is None else among):
            traces.files_checked += 1
            if len(rows := _marked(table, marks)):
                found.append(rows)
                traces.files[path] = rows.height
                traces.stores[_store_of(workspace, path)] += rows.height
        traces.rows = pl.concat(found, how="diagonal").rechunk()
        traces.pruned = {week for week in workspace.weeks() if _held(workspace.week(week), marks)}
        return traces

    return despite_swaps(scan)


def follow_traces(workspace: Workspace, marks: Marks, among: list[Shelf] | None = None) -> Traces:
    """Also marks what a marked row says, and each of its ids: a list's, a version's, a copy's."""
    while True:
        traces = find_traces(workspace, marks, among)
        wider = marks | Marks.of_ids(marks.key, traces.rows.filter(_IS_A_PLATFORMS))
        as_written = traces.rows.drop_nulls("week").filter("is_as_written")
        wider |= Marks.of(marks.key, content_names(as_written, traces.zone))
        if len(wider) == len(marks):
            return traces
        marks = wider


def _marked(table: pl.LazyFrame, marks: Marks) -> pl.DataFrame:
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
    is_marked = marks.name(rows)
    found = rows.filter(is_marked).select(
        *naming, *said, week=week, is_as_written="week" not in columns
    )
    if len(found) and {"text", "spellings"} <= set(columns):
        spellings = table.select("spellings").collect().filter(is_marked)
        texts = spellings.with_columns(found["text"].fill_null(""))
        found = found.with_columns(cleaned=cleaned_texts(texts))
    return found


def _held(shelf: Shelf, marks: Marks) -> bool:
    pruned = shelf.read(PRUNED, Manifest)
    return bool(pruned and pruned.files and marks.has(np.load(shelf.path(pruned, "marks"))).any())


def _store_of(workspace: Workspace, path: Path) -> str:
    folders = path.relative_to(workspace.root).parts
    return folders[1] if folders[0] == "platforms" else folders[0]
