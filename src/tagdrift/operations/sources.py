"""Adding, listing and removing sources."""

from collections.abc import Sequence
from dataclasses import dataclass

from tagdrift.errors import UsageError
from tagdrift.pipeline.configure import provisional_workspace, source_name
from tagdrift.pipeline.intake.files import all_sources, source_files, unread_files
from tagdrift.pipeline.stage_list import LOCAL_STAGES
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.posts.reasons import BAD_ROWS
from tagdrift.storage.manifest import HYDRATE
from tagdrift.storage.workspace import INBOX, Workspace
from tagdrift.weeks import Week, span


@dataclass(frozen=True)
class SourceStatus:
    number: int | None  # None once removed, while its posts stay
    source: str
    files_read: int
    files_unread: int
    posts: int
    bad_rows: int
    weeks: str | None


def add_sources(workspace: Workspace, paths: Sequence[str]) -> None:
    """Reads and saves them, and builds nothing. A folder may still be empty."""
    from tagdrift.pipeline.intake.hydrate import new_sources_on_trial

    sources = [source_name(workspace, path) for path in paths]
    to_read = [
        source
        for source in sources
        if source_files(workspace, [source]) or not (workspace.root / source).is_dir()
    ]
    with provisional_workspace(workspace), new_sources_on_trial(workspace, to_read):
        workspace.save_settings(lambda now: {"sources": [*dict.fromkeys([*now.sources, *sources])]})


def list_sources(state: WorkspaceState) -> list[SourceStatus]:
    current = all_sources(state.workspace)
    unread = [file.source for file in unread_files(state)]

    def status_of(source: str) -> SourceStatus:
        read = [file for file in state.hydrated.values() if file.source == source]
        weeks = [week for file in read for week in file.kept]
        return SourceStatus(
            number=current.index(source) + 1 if source in current else None,
            source=source,
            files_read=len(read),
            files_unread=unread.count(source),
            posts=sum(sum(file.kept.values()) for file in read),
            bad_rows=sum(file.dropped_undated.get(bad, 0) for file in read for bad in BAD_ROWS),
            weeks=span(weeks) if weeks else None,
        )

    stored = (file.source for file in state.hydrated.values())
    return list(map(status_of, dict.fromkeys([*current, *stored])))


def remove_source(workspace: Workspace, path: str, drop_posts: bool) -> list[Week]:
    """Stops watching a source. Returns the built weeks that lost posts, which are now stale.

    With `drop_posts`, `path` may also be one file of a folder, or a source removed earlier.
    """
    from tagdrift.pipeline.intake.tidy import merge_platform_rows

    with workspace.lock("sources"):
        merge_platform_rows(workspace)
        state, name = WorkspaceState(workspace), source_name(workspace, path)
        names = {path, name}
        read = {key for key, file in state.hydrated.items() if names & {file.source, file.path}}
        read |= {file.key for file in source_files(workspace, [name])} & state.hydrated.keys()
        if not (names.intersection(workspace.settings.sources) or (drop_posts and read)):
            raise UsageError(f"{path} is not an added source.", "See `tagdrift sources list`.")
        others = [source for source in workspace.settings.sources if source not in names]
        for file in source_files(workspace, [*others, INBOX]) if drop_posts else []:
            if file.key in read:
                raise UsageError(
                    f"{file.path} is also in the source {file.source}, which would read it again.",
                    "Move the file away first, or remove that source.",
                )
        workspace.save_settings(
            lambda now: {"sources": [source for source in now.sources if source not in names]}
        )
        return _drop_rows(state, read) if drop_posts else []


def _drop_rows(state: WorkspaceState, keys: set[str]) -> list[Week]:
    from tagdrift.pipeline.intake.id_lists.rows import forget_unlisted
    from tagdrift.privacy.erasure.derived import remove_all_but_served

    weeks = {week for key in keys for week in state.hydrated[key].kept}
    built = sorted(weeks.intersection(state.started_weeks))
    remove_all_but_served(state.workspace, weeks)
    # The next run rebuilds only today's encoder, so any other would keep these posts.
    for week in built:
        with state.workspace.week(week).writing() as writer:
            writer.retract_data(keep=[stage.key(state) for stage in LOCAL_STAGES])
    for key in keys:
        with state.workspace.source(key).writing() as writer:
            writer.retract(HYDRATE)
    if any(state.hydrated[key].listed for key in keys):
        forget_unlisted(state.workspace)
    return built
