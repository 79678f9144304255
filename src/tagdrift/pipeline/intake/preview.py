"""Reading sources as hydration would, and writing nothing."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from tagdrift.digests import digest
from tagdrift.errors import SourceError
from tagdrift.ledger.entries import read_ledger
from tagdrift.pipeline.intake.files import FRAME, stored_paths
from tagdrift.pipeline.intake.manifest import Hydrated
from tagdrift.platforms.answers import PLATFORMS
from tagdrift.posts.reasons import RowCounts, no_post_error
from tagdrift.sources.files import find_files
from tagdrift.sources.reader import FileReader
from tagdrift.storage.manifest import HYDRATE
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span

log = logging.getLogger(__name__)


def kept_posts(sources: Iterable[str], workspace: Workspace) -> Iterator[pl.DataFrame]:
    """Batches of the posts that would be kept. Each file's counts are logged.

    A refused file holds up no other. The first such is raised at the end.
    """
    refused: list[SourceError] = []
    ledger = read_ledger(workspace)
    for source in sources:
        by_file = {path: RowCounts() for path in find_files(source, stored_paths(workspace))}
        for path, row_counts in by_file.items():
            try:
                reader = reader_of(path, workspace)
                if reader.is_id_list:
                    _describe_list(path, reader, row_counts)
                    continue
                for batch in map(ledger.flag_erased, reader.rows()):
                    row_counts.count(batch)
                    yield batch.filter(pl.col("dropped").is_null())
            except SourceError as error:
                refused.append(error)
                continue
            for note in reader.notes:
                log.warning("%s: %s.", path.name, note)
            if row_counts.kept or len(by_file) > 1:
                log.info("%s: %s.", path.name, row_counts)
        if not any(row_counts.kept for row_counts in by_file.values()):
            refused.append(no_post_error(source, by_file.values()))
            break
    if refused:
        raise refused[0]


def reader_of(path: Path, workspace: Workspace) -> FileReader:
    """With the guesses that the workspace made when it last read the file."""
    stored = workspace.source(digest(workspace.portable(path))).read(HYDRATE, Hydrated)
    guesses = stored.guesses if stored else {}
    is_frame = path == workspace.root / FRAME
    return FileReader(path, workspace.settings.read, guesses, stored_paths(workspace), is_frame)


def _describe_list(path: Path, reader: FileReader, row_counts: RowCounts) -> None:
    platforms, weeks = Counter[str](), set[Week]()
    for batch in reader.ids():
        row_counts.count(batch)
        ids = batch.filter(pl.col("dropped").is_null())
        platforms.update(dict(ids["platform"].value_counts().iter_rows()))
        weeks.update(map(Week.of, ids["created_at"].drop_nulls().dt.truncate("1w").unique()))
    log.info("%s, a list of ids: %s.", path.name, row_counts)
    for platform, count in sorted(platforms.items()):
        cover = f", of {span(list(weeks))}" if platform == "x" and weeks else ""
        log.info("`run` would look up %s on %s%s.", f"{count:,}", PLATFORMS[platform], cover)
