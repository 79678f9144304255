"""Splitting a file's rows by week, and merging them into what it gave before."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import polars as pl

from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.tombstones import Tombstones, wording_names
from tagdrift.pipeline.intake.files import SourceFile
from tagdrift.pipeline.intake.manifest import Hydrated
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.posts.identity import BY_TIME, BY_WORDING, keys_of
from tagdrift.posts.reasons import Reason, RowCounts, is_bad_row
from tagdrift.posts.schema import MAY_BE_CUT, POST
from tagdrift.progress import progress_bar
from tagdrift.sources.post_ids import DERIVED_ID
from tagdrift.storage.manifest import HYDRATE
from tagdrift.storage.store import Writer
from tagdrift.storage.tables import scan_files, write_rows
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

_KEYS = ["by_time", "by_wording", "by_content"]


def record_rows(
    workspace: Workspace,
    writer: Writer,
    file: SourceFile,
    batches: Iterable[pl.DataFrame],
    calendar: Callable[[], str],
) -> Hydrated:
    """Writes a file for each week and returns the manifest, for the caller to publish.

    A row read again replaces the earlier one of its post, in whatever week. The others stay.
    """
    earlier = writer.store.read(HYDRATE, Hydrated)
    by_week = _WeekPartitions(writer.scratch(), workspace.settings.read.timezone, bool(earlier))
    cut = []
    with progress_bar(f"reading {file.path.name}", None, "rows") as bar:
        for batch in batches:
            by_week.add(rows := read_ledger(workspace).flag_erased(batch))
            if MAY_BE_CUT in rows:
                cut.append(wording_names(rows.filter(MAY_BE_CUT, pl.col("dropped").is_null())))
            bar.update(batch.height)

    retained: dict[Week, list[Path]] = {}
    if earlier:
        paths = {week: writer.store.path(earlier, week) for week in earlier.kept}
        retained = by_week.not_read_again(
            {week: path for week, path in paths.items() if path.exists()},
            last_rows=Tombstones(workspace.identity.key, np.array(earlier.cut_rows, np.uint64)),
            is_redated=earlier.calendar != calendar(),
        )
    files, kept = {}, {}
    for week in sorted({*by_week.parts, *retained}):
        parts = [*by_week.parts[week], *retained.get(week, [])]
        kept[week] = scan_files(*parts).select(pl.len()).collect().item()
        files[str(week)] = write_rows(writer, week, scan_files(*parts))

    cut_rows = Tombstones.of(workspace.identity.key, cut).hashes.tolist() if cut else []
    cut_rows.extend(earlier.cut_rows if earlier and retained else ())

    dropped_earlier = earlier.dropped_earlier | earlier.dropped if earlier else {}
    undated = by_week.dropped.pop(None, Counter())
    manifest = Hydrated(
        fingerprint=file.fingerprint,
        files=files,
        weeks=list(kept),
        source=file.source,
        path=workspace.portable(file.path),
        rows_read=by_week.row_counts.rows,
        retained=sum(kept.values()) - by_week.row_counts.kept,
        kept=kept,
        dropped={week: dict(counts) for week, counts in by_week.dropped.items() if week},
        dropped_earlier={
            week: counts
            for week, counts in dropped_earlier.items()
            if (week in retained or Reason.LOST in counts) and not by_week.parts[week]
        },
        dropped_undated=dict(undated),
        first_bad_lines=by_week.row_counts.bad_lines,
        calendar=calendar(),
        cut_rows=tuple(sorted(set(cut_rows))),
        longest_id=max(by_week.longest_id, earlier.longest_id if earlier else 0) if cut_rows else 0,
    )
    return without_pruned(WorkspaceState(workspace), manifest)


def row_counts_of(manifest: Hydrated) -> RowCounts:
    counts = [manifest.dropped_undated, *manifest.dropped.values()]
    dropped = sum(map(Counter, counts), Counter[str]())
    return RowCounts(manifest.rows_read, dropped, manifest.first_bad_lines)


def without_pruned(state: WorkspaceState, manifest: Hydrated) -> Hydrated:
    gone = {week: rows for week, rows in manifest.kept.items() if state.pruned(week)}
    kept = {week: rows for week, rows in manifest.kept.items() if week not in gone}
    counted = {
        week: dict(Counter(manifest.dropped.get(week)) + Counter({Reason.PRUNED.value: rows}))
        for week, rows in gone.items()
    }
    files = {role: name for role, name in manifest.files.items() if role not in gone}
    changes = {"files": files, "weeks": list(kept), "kept": kept}
    return manifest.model_copy(update=changes | {"dropped": manifest.dropped | counted})


class _WeekPartitions:
    """Rows wait on disk by week, so that memory does not grow with the source."""

    def __init__(self, folder: Path, zone: str, is_read_again: bool) -> None:
        self.row_counts = RowCounts()
        self.parts: dict[Week, list[Path]] = defaultdict(list)
        self.dropped: dict[Week | None, Counter[str]] = defaultdict(Counter)
        self.longest_id = 0
        self._folder, self._zone, self._is_read_again = folder, zone, is_read_again
        self._written = 0
        self._keys = [self._write(_reading_keys(POST.to_frame(), zone))] if is_read_again else []

    def add(self, batch: pl.DataFrame) -> None:
        self.row_counts.count(batch)
        # A bad row belongs to no week, and replaces nothing: it may be a good one cut short.
        is_sound = ~is_bad_row(pl.col("dropped"))
        monday = pl.when(is_sound).then(pl.col("created_at").dt.truncate("1w"))
        batch = batch.with_columns(monday=monday)
        longest = batch.select(pl.col("id").str.len_bytes().max()).item()
        self.longest_id = max(self.longest_id, longest or 0)
        if self._is_read_again:
            self._keys.append(self._write(_reading_keys(batch.filter(is_sound), self._zone)))
        for (start, reason), rows in batch.group_by("monday", "dropped", maintain_order=True):
            if reason:
                self.dropped[start and Week.of(start)][reason] += rows.height
            else:
                self.parts[Week.of(start)].append(self._write(rows.select(POST.names())))

    def not_read_again(
        self, earlier: dict[Week, Path], last_rows: Tombstones, is_redated: bool
    ) -> dict[Week, list[Path]]:
        if not earlier:
            return {}
        tables = (scan_files(path).collect() for path in earlier.values())
        stored = [_reading_keys(rows, self._zone) for rows in tables]
        read = scan_files(*self._keys).collect()
        if not is_redated:  # 4 March and 3 April give one derived id, and may be two posts
            read = read.with_columns(pl.when(~pl.col("is_derived")).then("by_wording"))
        is_left = ~_is_replaced(pl.concat(stored), read)
        retained, start = dict[Week, list[Path]](), 0
        for (week, path), keys in zip(earlier.items(), stored, strict=True):
            if (left := is_left.slice(start, keys.height)).any():
                rows = scan_files(path).collect().filter(left)
                rows = _less_cut_short(rows, last_rows, self.parts[week])
                retained |= {week: [self._write(rows)]} if len(rows) else {}
            start += keys.height
        return retained

    def _write(self, rows: pl.DataFrame) -> Path:
        self._written += 1
        path = self._folder / f"{self._written}.parquet"
        rows.write_parquet(path, compression="lz4", statistics=False)
        return path


def _less_cut_short(stored: pl.DataFrame, last_rows: Tombstones, parts: list[Path]) -> pl.DataFrame:
    """A derived id changes with its row, which may have ended a half-written file."""
    derived = stored.filter(pl.col("id").str.contains(DERIVED_ID))
    if derived.is_empty() or not (parts and len(last_rows)):
        return stored
    text, author = pl.col("text"), pl.coalesce("author", "author_id", pl.lit(""))
    read = scan_files(*parts).select("created_at", whole=text, name=author)
    cut = derived.filter(last_rows.has_names(wording_names(derived)))
    met = cut.lazy().join(read, on="created_at")
    # Only the last cell was cut.
    is_start = pl.col("whole").str.starts_with(text) & (pl.col("name") == author)
    is_start |= pl.col("name").str.starts_with(author) & (pl.col("whole") == text)
    return stored.join(
        met.filter(is_start).select("id").collect(), on="id", how="anti", maintain_order="left"
    )


def _reading_keys(rows: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Hashes, so that a large file's keys fit in memory. A dropped row has only `by_time`."""
    text = pl.col("text")
    has_text = text.is_not_null()
    # Under whatever id: the row was renumbered, or read while its id was half written.
    content = pl.struct(pl.lit(rows["created_at"]), "writer", "text")
    unsigned = pl.struct(pl.lit(rows["created_at"]), pl.lit("").alias("writer"), "text")
    return keys_of(rows, zone).select(
        "is_bare",
        is_derived=pl.col("id").str.contains(DERIVED_ID),
        by_time=pl.struct(BY_TIME).hash(),
        by_wording=pl.when(has_text).then(pl.struct(BY_WORDING).hash()),
        by_content=pl.when(has_text).then(content.hash()),
        unsigned=pl.when(has_text).then(unsigned.hash()),
        opening=pl.when(pl.col("is_bare") & has_text).then(text.str.extract(r"^(\S*)").hash()),
    )


def _is_replaced(stored: pl.DataFrame, read: pl.DataFrame) -> pl.Series:
    """For each of the `_reading_keys` that are `stored`."""
    if _is_another_export(stored, read):
        read = read.with_columns(pl.when(~pl.col("is_bare")).then("by_time"))
    # The last: a row whose author's column was found only now, and perhaps its id too.
    pairs = [*((key, key) for key in _KEYS), ("by_content", "unsigned")]
    is_found = (pl.col(old).is_in(read[new].drop_nulls().implode()) for old, new in pairs)
    return stored.select(pl.any_horizontal(is_found).fill_null(False)).to_series()


def _is_another_export(stored: pl.DataFrame, read: pl.DataFrame) -> bool:
    """Whether rows of one id and bare date are other posts, and not corrections.

    No one row tells. But a corrected file has mostly the texts that it had.
    """
    before, now = (keys.select("by_time", "opening").drop_nulls() for keys in (stored, read))
    met = before.join(now, on="by_time", how="semi")
    changed = met.join(now, on=["by_time", "opening"], how="anti")
    return changed.height > max(1, met.height / 2)
