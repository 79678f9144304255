"""Which flow runs, and whether a runner, are alive on a workspace.

A run holds an OS lock on a note with its id. A note that nobody holds marks a run that was killed.
"""

from pathlib import Path
from uuid import UUID

from filelock import FileLock

from tagdrift.storage.locks import is_held
from tagdrift.storage.workspace import Workspace

_held: dict[UUID, FileLock] = {}


def heartbeat(workspace: Workspace) -> Path:
    """Touched every few seconds by a runner that Prefect answers."""
    return workspace.state("runner.heartbeat")


def note_start(workspace: Workspace, flow_run: UUID) -> None:
    note = workspace.state("runs") / str(flow_run)
    note.parent.mkdir(parents=True, exist_ok=True)
    _held.setdefault(flow_run, FileLock(note, thread_local=False)).acquire()


def note_end(workspace: Workspace, flow_run: UUID) -> None:
    (workspace.state("runs") / str(flow_run)).unlink(missing_ok=True)
    if lock := _held.pop(flow_run, None):
        lock.release(force=True)


def noted_runs(workspace: Workspace) -> dict[UUID, bool]:
    """The runs that have not noted their end, and whether each is alive."""
    return {UUID(note.name): is_held(note) for note in workspace.state("runs").glob("*-*-*-*-*")}
