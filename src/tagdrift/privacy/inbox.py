"""No erasure rewrites the user's inbox, so backups leave out its files with erased posts."""

from pathlib import Path

from tagdrift.ledger.tombstones import Tombstones
from tagdrift.pipeline.intake.files import source_files, unread_files
from tagdrift.pipeline.intake.preview import reader_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.sources.normalize import with_ids
from tagdrift.sources.reader import FileReader
from tagdrift.storage.workspace import INBOX, Workspace


def inbox_files_with_erased(workspace: Workspace, erased: Tombstones) -> list[Path]:
    """Of those whose other rows are stored. One that was not read is the only copy of them."""
    if not len(erased):
        return []
    unread = unread_files(WorkspaceState(workspace), [INBOX])
    read = (file.path for file in source_files(workspace, [INBOX]) if file not in unread)
    return [path for path in read if _names_any(reader_of(path, workspace), erased)]


def _names_any(reader: FileReader, erased: Tombstones) -> bool:
    # Raw posts too, since a row that is dropped, as for having no hashtag, has lost its author.
    raw_posts = (batch for contents in reader.contents() for batch in contents.raw_posts())
    names = (with_ids(batch).select("id", "author", "author_id") for batch in raw_posts)
    rows = reader.ids() if reader.is_id_list else reader.rows()
    return any(erased.matches(batch).any() for batches in (names, rows) for batch in batches)
