"""Hydration: each file is read once, and its rows are stored by week."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from tagdrift.errors import SourceError
from tagdrift.pipeline.intake.files import SourceFile, all_sources, source_files, unread_files
from tagdrift.pipeline.intake.id_lists.rows import record_ids
from tagdrift.pipeline.intake.manifest import Hydrated, ids_role
from tagdrift.pipeline.intake.preview import reader_of
from tagdrift.pipeline.intake.rows import record_rows, row_counts_of
from tagdrift.pipeline.intake.tidy import tidy_sources
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.spool import record_notices
from tagdrift.posts.reasons import RowCounts, no_post_error
from tagdrift.storage.atomic import put_in_place
from tagdrift.storage.manifest import HYDRATE
from tagdrift.storage.store import Writer
from tagdrift.storage.tables import scan_files
from tagdrift.storage.workspace import Workspace

log = logging.getLogger(__name__)


def hydrate_sources(workspace: Workspace, force: bool = False) -> list[SourceError]:
    """Reads what is new. A file that cannot be read is returned, and holds up no other."""
    errors = []
    with workspace.lock("sources"):
        tidy_sources(workspace)
        if force:
            files = source_files(workspace, all_sources(workspace))
        else:
            files = unread_files(WorkspaceState(workspace))
        for file in files:
            try:
                with workspace.source(file.key).writing() as writer:
                    manifest = _read(workspace, writer, file)
                    if row_counts_of(manifest).is_all_bad:
                        raise no_post_error(str(file.path), [row_counts_of(manifest)])
                    _publish(workspace, writer, manifest)
            except SourceError as error:
                errors.append(error)
    return errors


@contextmanager
def new_sources_on_trial(workspace: Workspace, sources: list[str]) -> Iterator[WorkspaceState]:
    """Reads `sources`, and publishes them if all have posts and the block succeeds; else none.

    The block gets the state of the workspace as it would then be. A refused file beside good
    ones in a folder stays unread, as it would had it come later.
    """
    with workspace.lock("sources"), ExitStack() as writing:
        state = WorkspaceState(workspace)
        unpublished: dict[str, tuple[Writer, Hydrated]] = {}
        refused: dict[str, SourceError] = {}
        for file in unread_files(state, sources):
            writer = writing.enter_context(workspace.source(file.key).writing())
            try:
                unpublished[file.key] = writer, _read(workspace, writer, file)
            except SourceError as error:
                refused[file.key] = error

        state.hydrated |= {key: manifest for key, (_, manifest) in unpublished.items()}
        for source in sources:
            keys = [file.key for file in source_files(workspace, [source])]
            manifests = [state.hydrated[key] for key in keys if key not in refused]
            has_notices = any(_notices(unpublished[key][0]) for key in keys if key in unpublished)
            if not (has_notices or any(read.kept or read.listed for read in manifests)):
                errors = (refused[key] for key in keys if key in refused)
                raise next(errors, no_post_error(source, map(row_counts_of, manifests)))
        yield state
        for refusal in refused.values():
            log.warning("Left out: %s", refusal.cause)
        for writer, manifest in unpublished.values():
            _publish(workspace, writer, manifest)


def read_back(workspace: Workspace, key: str, lost: Collection[str]) -> None:
    """Makes those of a source's `lost` files again that it is sure to give whole.

    It may have been overwritten since, and the rows that it no longer holds have no other copy.
    """
    files = (file for file in source_files(workspace, all_sources(workspace)) if file.key == key)
    if not (file := next(files, None)):
        return
    with suppress(SourceError), workspace.source(key).writing() as writer:
        stored = writer.store.read(HYDRATE, Hydrated)
        assert stored
        aside = Writer(replace(writer.store, folder=writer.scratch(), owner=None))
        fresh, names = _read(workspace, aside, file), dict(stored.files)
        for role, name in fresh.files.items():
            has_as_many = _rows_in(fresh, role) == _rows_in(stored, role)
            is_unchanged = fresh.fingerprint == stored.fingerprint and has_as_many
            if names.get(role) in lost and (names[role] == name or is_unchanged):
                put_in_place(aside.store.folder / name, writer.store.folder / name)
                names[role] = name
        writer.store.amend(HYDRATE, stored, files=names)


def _rows_in(manifest: Hydrated, role: str) -> int | None:
    rows = {ids_role(group): listed.rows for group, listed in manifest.listed.items()}
    return (rows | {str(week): kept for week, kept in manifest.kept.items()}).get(role)


def _read(workspace: Workspace, writer: Writer, file: SourceFile) -> Hydrated:
    earlier = workspace.source(file.key).read(HYDRATE, Hydrated)
    reader = reader_of(file.path, workspace)
    if reader.is_id_list:
        return record_ids(workspace, writer, file, reader.ids())
    read = record_rows(
        workspace, writer, file, reader.rows(partial(_put_aside, writer)), reader.calendar
    )
    rule = reader.hashtag_rule or (earlier.hashtag_rule if earlier else "x")
    found = {"guesses": reader.guesses, "notes": reader.notes, "hashtag_rule": rule}
    return read.model_copy(update=found)


def _put_aside(writer: Writer, notices: pl.DataFrame) -> None:
    notices.write_parquet(writer.scratch() / f"{len(_notices(writer)):09}.notices")


def _notices(writer: Writer) -> list[Path]:
    return sorted(writer.scratch().glob("*.notices"))


def _publish(workspace: Workspace, writer: Writer, manifest: Hydrated) -> None:
    if paths := _notices(writer):  # first, as a file that counts as read is never opened again
        record_notices(workspace, scan_files(*paths))
    writer.publish(HYDRATE, manifest)
    name = Path(manifest.path).name
    for note in manifest.notes:
        log.warning("%s: %s.", name, note)
    if manifest.listed:
        ids = RowCounts(manifest.rows_read, Counter(manifest.unlisted), manifest.first_bad_lines)
        log.info("Read %s, a list of ids: %s.", name, ids)
    else:
        log.info("Read %s: %s.", name, row_counts_of(manifest))
