"""Finding the rows that tombstones match, in every table of a workspace."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from tagdrift.ledger.tombstones import (
    NAMING_COLUMNS,
    Hashes,
    Tombstones,
    content_names,
    unsigned_names,
)
from tagdrift.posts.hashtags import cleaned_texts
from tagdrift.posts.identity import is_bare_date, is_issued, is_repeat
from tagdrift.posts.schema import POST, week_of
from tagdrift.storage.manifest import PRUNED, Manifest
from tagdrift.storage.store import ArtifactStore, retry_on_swap
from tagdrift.storage.tables import scan_files
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

MATCH = pl.Schema(
    {
        **dict.fromkeys([*NAMING_COLUMNS, "week", "text", "cleaned"], pl.String()),
        "created_at": POST["created_at"],
        "is_as_written": pl.Boolean(),  # a week's copy has lost its hashtags and links
    }
)
_IS_A_PLATFORMS = pl.col("listed_id").is_not_null() | is_issued(pl.col("id"))


@dataclass
class Matches:
    tombstones: Tombstones
    rows: pl.DataFrame  # a `MATCH` for each matched row; only a post's has a week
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

    def are_in(self, store: ArtifactStore, manifest: Manifest) -> bool:
        return any(store.folder / name in self.files for name in manifest.files.values())


def tables(store: ArtifactStore) -> Iterator[tuple[Path, pl.LazyFrame]]:
    """Each Parquet file that a manifest names."""
    for name in sorted(store.data_files()):
        path = store.folder / name
        # One that is lost for good holds nothing; one that was swapped has a successor.
        if path.suffix == ".parquet" and (path.exists() or name not in store.data_files()):
            yield path, scan_files(store.checked(name))


def stored_columns(stores: Iterable[ArtifactStore], *columns: str) -> pl.LazyFrame:
    """Those text columns, from every table that has them all."""
    found = (table for store in stores for _, table in tables(store))
    frames = [table.select(columns) for table in found if {*columns} <= {*table.collect_schema()}]
    return pl.concat([pl.LazyFrame(schema=dict.fromkeys(columns, pl.String)), *frames])


@retry_on_swap
def find_matches(
    workspace: Workspace, tombstones: Tombstones, among: list[ArtifactStore] | None = None
) -> Matches:
    matches = Matches(tombstones, MATCH.to_frame(), workspace.settings.read.timezone)
    found = [MATCH.to_frame()]
    for store in workspace.stores() if among is None else among:
        for path, table in tables(store):
            matches.files_checked += 1
            if len(rows := _matching_rows(table, tombstones)):
                found.append(rows)
                matches.files[path] = rows.height
                matches.stores[_label_of(workspace, store)] += rows.height
    matches.rows = pl.concat(found, how="diagonal").rechunk()
    pruned = pruned_hashes(workspace)
    matches.pruned = {week for week, hashes in pruned if tombstones.contains(hashes).any()}
    return matches


def matching_posts(
    workspace: Workspace, tombstones: Tombstones, among: list[ArtifactStore] | None = None
) -> pl.DataFrame:
    """A `MATCH` for each stored copy of a post."""
    if not len(tombstones):
        return MATCH.to_frame()
    return find_matches(workspace, tombstones, among).rows.drop_nulls("week")


def expand_matches(
    workspace: Workspace, tombstones: Tombstones, among: list[ArtifactStore] | None = None
) -> Matches:
    """Adds tombstones for a matched row's content and other ids: a list's, an edit's, a copy's."""
    while True:
        matches = find_matches(workspace, tombstones, among)
        wider = tombstones | Tombstones.of_ids(tombstones.key, matches.rows.filter(_IS_A_PLATFORMS))
        as_written = matches.rows.drop_nulls("week").filter("is_as_written")
        wider |= Tombstones.of(tombstones.key, content_names(as_written, matches.zone))
        wider |= Tombstones.of(
            tombstones.key, _names_under_any_author(workspace, as_written, wider)
        )
        if len(wider) == len(tombstones):
            return matches
        tombstones = wider


@retry_on_swap
def _names_under_any_author(
    workspace: Workspace, posts: pl.DataFrame, tombstones: Tombstones
) -> list[pl.Series]:
    """Of posts with no author, which would come back under a new id once its column is found."""
    posts = posts.filter(
        ~_IS_A_PLATFORMS, pl.all_horizontal(pl.col("author", "author_id").is_null())
    )
    dated = posts.filter(is_bare_date(posts["created_at"], workspace.settings.read.timezone))
    said = ["created_at", "text"]
    # A day and a text tell a post only if no other has them.
    for store in workspace.stores() if len(dated) else []:
        for _, table in tables(store):
            if {"id", *said} <= set(table.collect_schema()):
                alike = table.join(dated.lazy(), on=said, how="semi").collect()
                posts = posts.join(alike.filter(~tombstones.matches(alike)), on=said, how="anti")
    return [unsigned_names(posts), unsigned_names(dated, with_id=True)]


def _matching_rows(table: pl.LazyFrame, tombstones: Tombstones) -> pl.DataFrame:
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
    is_match = tombstones.matches(rows)
    is_as_written = "week" not in columns
    found = rows.filter(is_match).select(*naming, *said, week=week, is_as_written=is_as_written)
    if len(found) and {"text", "spellings"} <= set(columns):
        spellings = table.select("spellings").collect().filter(is_match)
        texts = spellings.with_columns(found["text"].fill_null(""))
        found = found.with_columns(cleaned=cleaned_texts(texts))
    return found


def pruned_hashes(workspace: Workspace) -> Iterator[tuple[Week, Hashes]]:
    """Each pruned week, with the hashes that would have matched its posts."""
    for week in workspace.weeks():
        store = workspace.week(week)
        if (pruned := store.read(PRUNED, Manifest)) and pruned.files:
            yield week, np.load(store.path(pruned, "marks"))


def _label_of(workspace: Workspace, store: ArtifactStore) -> str:
    """What a receipt counts it under: the folder that holds all the stores of its kind."""
    is_spool = store in (workspace.collected(), workspace.posted())
    return (store.folder if is_spool else store.folder.parent).name
