"""The hydrate stage: each file is read once, and its rows are kept by week as the record."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tagdrift.errors import SourceError
from tagdrift.jobs.id_lists import record_ids
from tagdrift.jobs.plan import SourceFile, all_sources, source_files, unread_files
from tagdrift.jobs.prune import tidy_sources
from tagdrift.jobs.record import record_rows, tally_of
from tagdrift.posts.tally import Tally, no_post_error
from tagdrift.sources.ids import is_id_list, read_ids
from tagdrift.sources.reader import read_rows
from tagdrift.storage.manifests import HYDRATE, Hydrated
from tagdrift.storage.shelf import Writer
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace

log = logging.getLogger(__name__)


def hydrate_sources(workspace: Workspace, force: bool = False) -> list[SourceError]:
    """Takes in what is new. A file that cannot be read is returned, and holds up no other."""
    errors = []
    with workspace.lock("sources"):
        tidy_sources(workspace)
        if force:
            files = source_files(workspace, all_sources(workspace))
        else:
            files = unread_files(Survey(workspace))
        for file in files:
            try:
                with workspace.source(file.key).writing() as writer:
                    manifest = _read(workspace, writer, file)
                    if tally_of(manifest).is_all_bad:
                        raise no_post_error(str(file.path), [tally_of(manifest)])
                    _publish(writer, manifest)
            except SourceError as error:
                errors.append(error)
    return errors


@contextmanager
def new_sources_on_trial(workspace: Workspace, sources: list[str]) -> Iterator[Survey]:
    """Reads `sources`, and takes them in if all have posts and the block succeeds; else none.

    The block gets a survey of the workspace as it would then be. A refused file beside good
    ones in a folder stays unread, as it would had it come later.
    """
    with workspace.lock("sources"), ExitStack() as writing:
        survey = Survey(workspace)
        drafts: dict[str, tuple[Writer, Hydrated]] = {}
        refused: dict[str, SourceError] = {}
        for file in unread_files(survey, sources):
            writer = writing.enter_context(workspace.source(file.key).writing())
            try:
                drafts[file.key] = writer, _read(workspace, writer, file)
            except SourceError as error:
                refused[file.key] = error

        survey.hydrated |= {key: manifest for key, (_, manifest) in drafts.items()}
        for source in sources:
            keys = [file.key for file in source_files(workspace, [source])]
            manifests = [survey.hydrated[key] for key in keys if key not in refused]
            if not any(manifest.kept or manifest.listed for manifest in manifests):
                errors = (refused[key] for key in keys if key in refused)
                raise next(errors, no_post_error(source, map(tally_of, manifests)))
        yield survey
        for refusal in refused.values():
            log.warning("Left out: %s", refusal.cause)
        for writer, manifest in drafts.values():
            _publish(writer, manifest)


def _read(workspace: Workspace, writer: Writer, file: SourceFile) -> Hydrated:
    options = workspace.settings.read
    is_list = is_id_list(file.path, options)
    return (record_ids if is_list else record_rows)(
        workspace,
        writer,
        (read_ids if is_list else read_rows)(file.path, options),
        fingerprint=file.fingerprint,
        source=file.source,
        path=workspace.portable(file.path),
    )


def _publish(writer: Writer, manifest: Hydrated) -> None:
    writer.publish(HYDRATE, manifest)
    name = Path(manifest.path).name
    if manifest.listed:
        ids = Tally(manifest.rows_read, Counter(manifest.unlisted), manifest.first_bad_lines)
        log.info("Read %s, a list of ids: %s.", name, ids)
    else:
        log.info("Read %s: %s.", name, tally_of(manifest))
