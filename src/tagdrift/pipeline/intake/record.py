"""Splitting a source's rows by week, and merging them into what it gave before."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.tombstones import Tombstones, wording_names
from tagdrift.pipeline.intake.manifest import Hydrated
from tagdrift.pipeline.intake.replacing import is_replaced, reading_keys
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.posts.reasons import BAD_ROWS, Reason
from tagdrift.posts.schema import MAY_BE_CUT, POST
from tagdrift.posts.tally import Tally
from tagdrift.progress import progress_bar
from tagdrift.storage.manifest import HYDRATE
from tagdrift.storage.store import Writer
from tagdrift.storage.tables import write_rows
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


def record_rows(
    workspace: Workspace,
    writer: Writer,
    batches: Iterable[pl.DataFrame],
    *,
    fingerprint: str,
    source: str,
    path: str,
) -> Hydrated:
    """Writes a file for each week and returns the manifest, for the caller to publish.

    A row read again replaces the earlier one of its post, in whatever week. The others stay.
    """
    earlier = writer.store.read(HYDRATE, Hydrated)
    spool = _Spool(writer.scratch(), workspace.settings.read.timezone, bool(earlier))
    cut = []
    with progress_bar(f"reading {Path(path).name}", None, "rows") as bar:
        for batch in batches:
            spool.add(rows := read_ledger(workspace).counted_out(batch))
            if MAY_BE_CUT in rows:
                cut.append(wording_names(rows.filter(MAY_BE_CUT, pl.col("dropped").is_null())))
            bar.update(batch.height)

    earlier_files = {
        week: file
        for week in (earlier.kept if earlier else {})
        if earlier and (file := writer.store.path(earlier, week)).exists()
    }
    retained = spool.not_read_again(earlier_files)
    files, kept = {}, {}
    for week in sorted({*spool.parts, *retained}):
        parts = [*spool.parts[week], *retained.get(week, [])]
        kept[week] = _scan(parts).select(pl.len()).collect().item()
        files[str(week)] = write_rows(writer, week, _scan(parts))

    cut_rows = Tombstones.of(workspace.identity.key, cut).hashes.tolist() if cut else []
    cut_rows.extend(earlier.cut_rows if earlier and retained else ())

    undated = spool.dropped.pop(None, Counter())
    manifest = Hydrated(
        fingerprint=fingerprint,
        files=files,
        weeks=list(kept),
        source=source,
        path=path,
        rows_read=spool.tally.rows,
        retained=sum(kept.values()) - spool.tally.kept,
        kept=kept,
        dropped={week: dict(counts) for week, counts in spool.dropped.items() if week},
        dropped_earlier={
            week: counts
            for week, counts in (
                earlier.dropped_earlier | earlier.dropped if earlier else {}
            ).items()
            if (week in retained or Reason.LOST in counts) and not spool.parts[week]
        },
        dropped_undated=dict(undated),
        first_bad_lines=spool.tally.bad_lines,
        cut_rows=tuple(sorted(set(cut_rows))),
        longest_id=max(spool.longest_id, earlier.longest_id if earlier else 0) if cut_rows else 0,
    )
    return without_pruned(WorkspaceState(workspace), manifest)


def tally_of(manifest: Hydrated) -> Tally:
    counts = [manifest.dropped_undated, *manifest.dropped.values()]
    dropped = sum(map(Counter, counts), Counter[str]())
    return Tally(manifest.rows_read, dropped, manifest.first_bad_lines)


class _Spool:
    """Rows wait on disk by week, so that memory does not grow with the source."""

    def __init__(self, folder: Path, zone: str, is_read_again: bool) -> None:
        self.tally = Tally()
        self.parts: dict[Week, list[Path]] = defaultdict(list)
        self.dropped: dict[Week | None, Counter[str]] = defaultdict(Counter)
        self.longest_id = 0
        self._folder, self._zone, self._is_read_again = folder, zone, is_read_again
        self._written = 0
        self._keys = [self._write(reading_keys(POST.to_frame(), zone))] if is_read_again else []

    def add(self, batch: pl.DataFrame) -> None:
        self.tally.count(batch)
        # A bad row belongs to no week, and replaces nothing: it may be a good one cut short.
        is_sound = ~pl.col("dropped").is_in(list(map(str, BAD_ROWS))).fill_null(False)
        monday = pl.when(is_sound).then(pl.col("created_at").dt.truncate("1w"))
        batch = batch.with_columns(monday=monday)
        longest = batch.select(pl.col("id").str.len_bytes().max()).item()
        self.longest_id = max(self.longest_id, longest or 0)
        if self._is_read_again:
            self._keys.append(self._write(reading_keys(batch.filter(is_sound), self._zone)))
        for (start, reason), rows in batch.group_by("monday", "dropped", maintain_order=True):
            if reason:
                self.dropped[start and Week.of(start)][reason] += rows.height
            else:
                self.parts[Week.of(start)].append(self._write(rows.select(POST.names())))

    def not_read_again(self, earlier: dict[Week, Path]) -> dict[Week, list[Path]]:
        if not earlier:
            return {}
        stored = [reading_keys(_scan([path]).collect(), self._zone) for path in earlier.values()]
        is_left = ~is_replaced(pl.concat(stored), _scan(self._keys).collect())
        retained, start = {}, 0
        for (week, path), keys in zip(earlier.items(), stored, strict=True):
            if (left := is_left.slice(start, keys.height)).any():
                retained[week] = [self._write(_scan([path]).collect().filter(left))]
            start += keys.height
        return retained

    def _write(self, rows: pl.DataFrame) -> Path:
        self._written += 1
        path = self._folder / f"{self._written}.parquet"
        rows.write_parquet(path, compression="lz4", statistics=False)
        return path


def _scan(paths: list[Path]) -> pl.LazyFrame:
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False)


def without_pruned(state: WorkspaceState, manifest: Hydrated) -> Hydrated:
    gone = {week: rows for week, rows in manifest.kept.items() if state.pruned(week)}
    kept = {week: rows for week, rows in manifest.kept.items() if week not in gone}
    counted = {
        week: dict(Counter(manifest.dropped.get(week)) + Counter({Reason.PRUNED.value: rows}))
        for week, rows in gone.items()
    }
    return manifest.model_copy(
        update={
            "files": {role: name for role, name in manifest.files.items() if role not in gone},
            "weeks": list(kept),
            "kept": kept,
            "dropped": manifest.dropped | counted,
        }
    )
