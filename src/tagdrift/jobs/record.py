"""Splitting a source's rows by week, and merging them into what it gave before."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from tagdrift import weeks
from tagdrift.jobs.prune import without_pruned
from tagdrift.posts.reasons import BAD_ROWS
from tagdrift.posts.schema import POST
from tagdrift.posts.tally import Tally
from tagdrift.progress import progress_bar
from tagdrift.storage.manifests import HYDRATE, Hydrated
from tagdrift.storage.parts import write_rows
from tagdrift.storage.shelf import Writer
from tagdrift.storage.survey import Survey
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

    A row read again replaces the earlier one of its id, in whatever week. The others stay.
    """
    spool = _Spool(writer.scratch())
    with progress_bar(f"reading {Path(path).name}", None, "rows") as bar:
        for batch in batches:
            spool.add(batch)
            bar.update(batch.height)

    earlier = writer.shelf.read(HYDRATE, Hydrated)
    earlier_files = {
        week: file
        for week in (earlier.kept if earlier else {})
        if earlier and (file := writer.shelf.path(earlier, week)).exists()
    }
    retained = spool.not_read_again(earlier_files)
    files, kept = {}, {}
    for week in sorted({*spool.parts, *retained}):
        parts = [*spool.parts[week], *retained.get(week, [])]
        rows = _scan(parts)
        kept[week] = rows.select(pl.len()).collect().item()
        files[str(week)] = write_rows(writer, week, rows)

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
            if week in retained and not spool.parts[week]
        },
        dropped_undated=dict(undated),
        first_bad_lines=spool.tally.bad_lines,
    )
    return without_pruned(Survey(workspace), manifest)


def tally_of(manifest: Hydrated) -> Tally:
    counts = [manifest.dropped_undated, *manifest.dropped.values()]
    dropped = sum(map(Counter, counts), Counter[str]())
    return Tally(manifest.rows_read, dropped, manifest.first_bad_lines)


class _Spool:
    """Rows wait on disk by week, so that memory does not grow with the source."""

    def __init__(self, folder: Path) -> None:
        self.tally = Tally()
        self.parts: dict[Week, list[Path]] = defaultdict(list)
        self.dropped: dict[Week | None, Counter[str]] = defaultdict(Counter)
        self._folder = folder
        self._written = 0
        self._ids = [self._write(POST.to_frame().select("id"))]

    def add(self, batch: pl.DataFrame) -> None:
        self.tally.count(batch)
        # A bad row belongs to no week, and replaces nothing: it may be a good one cut short.
        is_sound = ~pl.col("dropped").is_in(list(map(str, BAD_ROWS))).fill_null(False)
        monday = pl.when(is_sound).then(pl.col("created_at").dt.truncate("1w"))
        batch = batch.with_columns(monday=monday)
        self._ids.append(self._write(batch.filter(is_sound).select("id")))
        for (start, reason), rows in batch.group_by("monday", "dropped", maintain_order=True):
            if reason:
                self.dropped[start and Week.of(start)][reason] += rows.height
            else:
                self.parts[Week.of(start)].append(self._write(rows.select(POST.names())))

    def not_read_again(self, earlier: dict[Week, Path]) -> dict[Week, list[Path]]:
        if not earlier:
            return {}
        week = pl.col("created_at").dt.strftime(weeks.FORMAT).alias("week")
        rows = _scan(list(earlier.values()))
        rows = rows.join(_scan(self._ids), on="id", how="anti", maintain_order="left")
        by_week = rows.with_columns(week).collect(engine="streaming").group_by("week")
        return {Week(name): [self._write(rows.drop("week"))] for (name,), rows in by_week}

    def _write(self, rows: pl.DataFrame) -> Path:
        self._written += 1
        path = self._folder / f"{self._written}.parquet"
        rows.write_parquet(path, compression="lz4", statistics=False)
        return path


def _scan(paths: list[Path]) -> pl.LazyFrame:
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False)
